include("${PROJECT_SOURCE_DIR}/cmake/facade.cmake")

set(protos "${CMAKE_CURRENT_SOURCE_DIR}/proto")
set(generated "${PROJECT_BINARY_DIR}/generated")

# The generator turns catalog.proto into the public payload structs and the private tables.
busway_library(busway_rules_proto)
busway_protobuf(busway_rules_proto "${protos}" busway/rules.proto)
busway_program(busway_generator generator/main.cc)
target_link_libraries(busway_generator PRIVATE busway_rules_proto)
busway_unoptimized(busway_generator busway_rules_proto)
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

busway_library(busway_bus "${payloads_h}" "${declared_h}")
busway_generates(busway_bus "${payloads_h}")
set_source_files_properties(catalog/asyncapi.cc PROPERTIES
  COMPILE_DEFINITIONS BUSWAY_VERSION="${PROJECT_VERSION}")
if(CMAKE_BUILD_TYPE STREQUAL "Sanitize")
  # This file's publish calls inline all the code that they can see. This build makes the library one
  # unit, in which that would exhaust the compiler's memory.
  set_source_files_properties(delivery/bus.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()
target_include_directories(busway_bus PUBLIC "$<BUILD_INTERFACE:${generated}/include>")
target_link_libraries(busway_bus PUBLIC busway_base protobuf::libprotobuf
  PRIVATE PkgConfig::pcre2 PkgConfig::re2 simdjson::simdjson SQLite3::SQLite3)

# Each part may use those above it.
busway_part(event IN busway_bus USES base EXPORTS *.h)
busway_part(catalog IN busway_bus USES bus/event
  EXPORTS channel_name.h documents.h payload_codec.h)
busway_part(encoding IN busway_bus USES bus/catalog
  EXPORTS encode.h event_clock.h json_envelope.h logged_event.h protobuf_content_type.h unique_id.h)
busway_part(cloudevents IN busway_bus USES bus/encoding EXPORTS codec.h)
busway_part(schema IN busway_bus USES bus/encoding EXPORTS protobuf_types.h)
busway_part(delivery IN busway_bus USES bus/cloudevents bus/schema EXPORTS *.h)
busway_part(storage IN busway_bus USES bus/delivery EXPORTS *.h)
busway_part(routing IN busway_bus USES bus/delivery)
busway_part(signing IN busway_bus USES base)

# The service, its client and the command line say `USES bus`. Besides the public headers, that
# shows them only these. They cover what the public API leaves out: reading and writing events
# without allocating, and the rules that the service must apply exactly as the bus does.
busway_facade(USES base EXPORTS
  event/json_stream.h       # Splitting a file or a request into JSON values
  event/json_text.h         # Writing and compacting JSON without changing its numbers
  catalog/channel_name.h    # The rules for the names of channels and tenants
  catalog/documents.h       # The catalog as JSON, AsyncAPI and Markdown
  encoding/encode.h         # Making events in reused memory
  encoding/json_envelope.h  # Reading and writing JSON envelopes
  encoding/logged_event.h   # Events on their way between the event log and the bus
  encoding/unique_id.h      # The ID under which the log stores a CloudEvent
  cloudevents/codec.h       # Reading and writing CloudEvents
  schema/protobuf_types.h   # Showing Protocol Buffers payloads as JSON
  delivery/leased_subscriber.h  # Running handlers on a pull subscription
  delivery/service_hooks.h  # What the service needs of a bus beyond its public calls
  delivery/log.h            # Calling the user's logger
  storage/sqlite.h          # SQLite's C API with ownership and exceptions
  storage/database.h)       # A SQLite file with shared commits
