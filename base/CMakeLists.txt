# Errors, time, text, threads and locks. This folder depends on no other.
busway_library(busway_base)
target_link_libraries(busway_base PRIVATE OpenSSL::Crypto PkgConfig::lz4 simdjson::simdjson)
set_source_files_properties(boost_json.cc PROPERTIES
  COMPILE_OPTIONS -w SKIP_UNITY_BUILD_INCLUSION ON)
busway_part(. IN busway_base EXPORTS *.h)
