find_package(CLI11 REQUIRED)
pkg_check_modules(zeromq REQUIRED IMPORTED_TARGET libzmq)
find_program(BUSWAY_GO go REQUIRED)

set(go_baselines "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/busway-bench-go")
file(GLOB go_sources CONFIGURE_DEPENDS go/*.go)
add_custom_command(OUTPUT "${go_baselines}"
  COMMAND "${CMAKE_COMMAND}" -E env GO111MODULE=off GOPATH=/usr/share/gocode
    "GOCACHE=${CMAKE_CURRENT_BINARY_DIR}/go-cache" "${BUSWAY_GO}" build -o "${go_baselines}" .
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}/go" DEPENDS ${go_sources} VERBATIM)

busway_program(busway_bench "${go_baselines}"
  busway_runs.cc cases.cc chart.cc harness.cc load.cc main.cc meter.cc natsc_runs.cc program_runs.cc
  report.cc routing_runs.cc servers.cc service_baselines.cc service_cases.cc service_http.cc
  service_runs.cc target_cases.cc width_cases.cc zeromq_runs.cc)
target_link_libraries(busway_bench PRIVATE busway_service_rig CLI11::CLI11 PkgConfig::nats
  PkgConfig::re2 PkgConfig::zeromq)
add_dependencies(busway_bench busway_cli)
set_target_properties(busway_bench PROPERTIES OUTPUT_NAME busway-bench)
