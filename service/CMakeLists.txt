find_package(CURL 7.87 REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(prometheus-cpp REQUIRED)

file(GLOB embedded CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}"
  api/openapi.json console/*.html console/*.css console/*.js console/*.svg)
list(JOIN embedded "," embedded_list)
set(embedded_h "${PROJECT_BINARY_DIR}/generated/service/embedded_files.h")
add_custom_command(OUTPUT "${embedded_h}"
  COMMAND "${CMAKE_COMMAND}" "-DFILES=${embedded_list}" "-DOUTPUT=${embedded_h}" -P embed.cmake
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" DEPENDS embed.cmake ${embedded} VERBATIM)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
busway_library(busway_service "${embedded_h}" ${sources})
busway_generates(busway_service "${embedded_h}")
busway_protobuf(busway_service "${PROJECT_SOURCE_DIR}" service/records.proto)
target_compile_definitions(busway_service PRIVATE BUSWAY_VERSION="${PROJECT_VERSION}")
target_link_libraries(busway_service PUBLIC busway SQLite::SQLite3
  PRIVATE busway_jetstream Boost::json CURL::libcurl OpenSSL::SSL prometheus-cpp::core
    simdjson::simdjson)
add_library(busway::service ALIAS busway_service)
