set(protos "${CMAKE_CURRENT_SOURCE_DIR}/proto")
set(generated "${PROJECT_BINARY_DIR}/generated")

busway_library(busway_rules_proto)
busway_protobuf(busway_rules_proto "${protos}" busway/rules.proto)
busway_program(busway_generator generator/main.cc)
target_link_libraries(busway_generator PRIVATE busway_rules_proto)
set_target_properties(busway_generator PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

file(MAKE_DIRECTORY "${generated}/include/busway" "${generated}/bus/catalog")
set(payloads_h "${generated}/include/busway/payloads.h")
set(declared_h "${generated}/bus/catalog/declared.h")
add_custom_command(OUTPUT "${payloads_h}" "${declared_h}"
  COMMAND protobuf::protoc "-I${protos}" --include_imports --include_source_info
    --descriptor_set_out=catalog.descriptors "${protos}/busway/catalog.proto"
  COMMAND busway_generator catalog.descriptors "${payloads_h}" "${declared_h}"
  DEPENDS busway_generator "${protos}/busway/catalog.proto" VERBATIM)

busway_library(busway_bus "${payloads_h}" "${declared_h}"
  bus.cc log.cc subscription.cc webhook.cc
  catalog/asyncapi.cc catalog/catalog.cc catalog/payload_codec.cc catalog/payload_json.cc
  catalog/reference.cc catalog/rules.cc
  cloudevents/assemble.cc cloudevents/cloudevents.cc cloudevents/reader.cc cloudevents/syntax.cc
  cloudevents/writer.cc
  delivery/attempts.cc delivery/dispatcher.cc delivery/graveyard.cc
  delivery/plan.cc delivery/repeat_window.cc delivery/subscriber.cc delivery/wait_graph.cc
  event/channel_name.cc event/dead_letter_json.cc event/encode.cc event/event.cc
  event/event_clock.cc event/event_json.cc event/json_reader.cc event/json_stream.cc
  event/json_text.cc event/protobuf_payload.cc
  routing/broker.cc routing/sinks.cc routing/trigger_index.cc
  schema/json_schema.cc schema/prepare.cc schema/registry.cc)
busway_generates(busway_bus "${payloads_h}")
set_source_files_properties(catalog/asyncapi.cc PROPERTIES
  COMPILE_DEFINITIONS BUSWAY_VERSION="${PROJECT_VERSION}")
target_include_directories(busway_bus PUBLIC "$<BUILD_INTERFACE:${generated}/include>")
target_link_libraries(busway_bus PUBLIC busway_base protobuf::libprotobuf
  PRIVATE Boost::json PkgConfig::re2 simdjson::simdjson)
target_include_directories(busway_bus SYSTEM PRIVATE "${BUSWAY_VALIJSON_INCLUDE_DIR}")
target_compile_definitions(busway_bus PRIVATE VALIJSON_USE_EXCEPTIONS=1)
