find_package(CLI11 REQUIRED)
pkg_check_modules(zeromq REQUIRED IMPORTED_TARGET libzmq)
pkg_check_modules(hiredis REQUIRED IMPORTED_TARGET hiredis)
find_program(BUSWAY_GO go REQUIRED)

set(go_baselines "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/busway-bench-go")
file(GLOB go_sources CONFIGURE_DEPENDS go/*.go)
add_custom_command(OUTPUT "${go_baselines}"
  COMMAND "${CMAKE_COMMAND}" -E env GO111MODULE=off GOPATH=/usr/share/gocode
    "GOCACHE=${CMAKE_CURRENT_BINARY_DIR}/go-cache" "${BUSWAY_GO}" build -o "${go_baselines}" .
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}/go" DEPENDS ${go_sources} VERBATIM)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
busway_program(busway_bench "${go_baselines}" ${sources})
target_link_libraries(busway_bench PRIVATE busway_service_rig CLI11::CLI11 PkgConfig::nats
  PkgConfig::hiredis PkgConfig::re2 PkgConfig::zeromq simdjson::simdjson)
busway_protobuf(busway_bench "${PROJECT_SOURCE_DIR}" bench/order.proto)
add_dependencies(busway_bench busway_cli)
set_target_properties(busway_bench PROPERTIES OUTPUT_NAME busway-bench)

# The programs that the benchmark starts as processes of their own.
function(busway_bench_program name source)
  busway_program(busway_bench_${name} programs/${source})
  target_link_libraries(busway_bench_${name} PRIVATE busway)
  set_target_properties(busway_bench_${name} PROPERTIES OUTPUT_NAME busway-bench-${name})
  add_dependencies(busway_bench busway_bench_${name})
endfunction()
busway_bench_program(lone lone_member.cc)
busway_bench_program(member group_member.cc)
busway_bench_program(publisher publisher.cc)
target_link_libraries(busway_bench_publisher PRIVATE PkgConfig::nats)
