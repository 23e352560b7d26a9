# service.cc wires the parts together. Each part may use only those that are declared before it.
busway_library(busway_service)
busway_protobuf(busway_service "${PROJECT_SOURCE_DIR}" service/store/records.proto
  service/webhooks/pull_messages.proto)
target_compile_definitions(busway_service PRIVATE BUSWAY_VERSION="${PROJECT_VERSION}")
target_link_libraries(busway_service PUBLIC busway SQLite3::SQLite3
  PRIVATE busway_jetstream CURL::libcurl OpenSSL::SSL prometheus-cpp::core
    simdjson::simdjson PkgConfig::zstd)
add_library(busway::service ALIAS busway_service)

busway_part(common IN busway_service USES base bus http EXPORTS *.h)
busway_part(store IN busway_service USES service/common bindings jetstream
  EXPORTS backup.h codec.h entry.h history_store.h overflow_store.h store.h store_lock.h)
busway_part(config IN busway_service USES service/store EXPORTS *.h)
busway_part(log IN busway_service USES service/config EXPORTS *.h)
busway_part(jobs IN busway_service USES service/log EXPORTS *.h)
busway_part(webhooks IN busway_service USES service/jobs
  EXPORTS address_guard.h delivery_outlet.h delivery_record.h delivery_worker.h pacer.h
    pull_buffer.h pull_router.h redrive_and_purge.h sender.h signed_request.h)
busway_part(api IN busway_service USES service/webhooks client
  EXPORTS api.h call.h fields.h monitor.h request_memory.h routes.h)
busway_part(console IN busway_service USES service/api EXPORTS console_files.h)
busway_part(. IN busway_service USES service/console)

# Compiles the files that match the patterns into the header service/<folder>/<folder>_embedded.h.
function(busway_embed folder)
  list(TRANSFORM ARGN PREPEND "${folder}/" OUTPUT_VARIABLE patterns)
  file(GLOB files CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" ${patterns})
  list(JOIN files "," file_list)
  set(header "${PROJECT_BINARY_DIR}/generated/service/${folder}/${folder}_embedded.h")
  add_custom_command(OUTPUT "${header}"
    COMMAND "${CMAKE_COMMAND}" "-DFILES=${file_list}" "-DOUTPUT=${header}" -P common/embed.cmake
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" DEPENDS common/embed.cmake ${files} VERBATIM)
  busway_generates(busway_service "${header}")
endfunction()
busway_embed(api openapi.json)
busway_embed(console *.html *.css *.js *.svg)
