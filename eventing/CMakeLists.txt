find_package(CURL 7.87 REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(prometheus-cpp REQUIRED)

file(GLOB embedded CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}"
  api/openapi.json console/*.html console/*.css console/*.js console/*.svg)
list(JOIN embedded "," embedded_list)
set(embedded_h "${PROJECT_BINARY_DIR}/generated/eventing/embedded_files.h")
add_custom_command(OUTPUT "${embedded_h}"
  COMMAND "${CMAKE_COMMAND}" "-DFILES=${embedded_list}" "-DOUTPUT=${embedded_h}" -P embed.cmake
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" DEPENDS embed.cmake ${embedded} VERBATIM)

busway_library(busway_service "${embedded_h}"
  core.cc monitor.cc options.cc outbox.cc service.cc tenants.cc
  access/directory.cc access/own_keys.cc access/rights.cc access/vault.cc access/view.cc
  api/access_routes.cc api/api.cc api/bus_json.cc api/call.cc api/console.cc api/delivery_routes.cc
  api/documents.cc api/embedded.cc api/event_reader.cc api/event_request.cc
  api/event_stream.cc api/events.cc api/fields.cc
  api/metrics.cc api/routes.cc api/schema_routes.cc api/sending_routes.cc api/status.cc
  api/subscription_routes.cc
  crew/crew.cc crew/job.cc crew/roster.cc crew/scheduler.cc
  http/client.cc http/message.cc http/post_events.cc http/server.cc
  log/capture.cc log/census.cc log/intake.cc log/journal.cc log/notes.cc log/relay.cc
  log/retention.cc
  store/database.cc store/entry.cc store/jetstream_append.cc store/jetstream_store.cc
  store/jetstream_tenant.cc store/log_scans.cc
  store/sqlite.cc store/sqlite_store.cc store/streams.cc
  webhooks/address_guard.cc webhooks/courier.cc webhooks/filter.cc webhooks/ip_address.cc
  webhooks/letters.cc webhooks/post.cc webhooks/retry_queue.cc webhooks/sender.cc
  webhooks/transfer.cc webhooks/tray.cc)
busway_generates(busway_service "${embedded_h}")
busway_protobuf(busway_service "${PROJECT_SOURCE_DIR}" eventing/records.proto)
target_compile_definitions(busway_service PRIVATE BUSWAY_VERSION="${PROJECT_VERSION}")
target_link_libraries(busway_service PUBLIC busway SQLite::SQLite3
  PRIVATE busway_jetstream Boost::json CURL::libcurl OpenSSL::SSL prometheus-cpp::core
    simdjson::simdjson)
add_library(busway::service ALIAS busway_service)
