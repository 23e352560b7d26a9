file(GLOB sources CONFIGURE_DEPENDS *.cc)
if(BUSWAY_FUZZ)
  # The parsers are compiled anew, so that nothing else is built or instrumented.
  set(root "${PROJECT_SOURCE_DIR}")
  file(GLOB parsers CONFIGURE_DEPENDS "${root}/base/*.cc" "${root}/bus/event/*.cc"
    "${root}/bus/catalog/payload_*.cc" "${root}/bus/encoding/*.cc" "${root}/bus/cloudevents/*.cc"
    "${root}/bus/schema/*.cc" "${root}/bus/signing/*.cc")
  busway_program(busway_fuzz ${sources} ${parsers} "${root}/bus/catalog/catalog.cc"
    "${root}/bus/catalog/rules.cc" "${root}/bus/catalog/channel_name.cc"
    "${root}/bindings/nats/namespace/frame.cc" "${root}/bindings/nats/namespace/layout.cc"
    "${root}/bindings/journal/block.cc")
  set(records "${PROJECT_BINARY_DIR}/generated/bindings/journal/journal_records.pb.cc")
  set_source_files_properties("${records}" PROPERTIES
    GENERATED ON COMPILE_OPTIONS -w SKIP_UNITY_BUILD_INCLUSION ON)
  target_sources(busway_fuzz PRIVATE "${records}")
  set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
  target_compile_options(busway_fuzz PRIVATE -O1 -gline-tables-only ${sanitizers})
  target_link_options(busway_fuzz PRIVATE ${sanitizers})
  set_target_properties(busway_fuzz PROPERTIES OUTPUT_NAME busway-fuzz)
else()
  # Never built: this shows the sources to clang-tidy.
  add_library(busway_fuzz OBJECT EXCLUDE_FROM_ALL ${sources})
  busway_settings(busway_fuzz)
endif()
add_dependencies(busway_fuzz busway_bus_payloads_h busway_journal_records_h)
target_include_directories(busway_fuzz PRIVATE
  "$<TARGET_PROPERTY:busway_bus,INTERFACE_INCLUDE_DIRECTORIES>")
target_link_libraries(busway_fuzz PRIVATE
  OpenSSL::Crypto PkgConfig::pcre2 PkgConfig::re2 PkgConfig::lz4 protobuf::libprotobuf
  simdjson::simdjson)
