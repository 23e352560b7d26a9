# Real processes, servers and sockets, for the tests and the benchmark.
busway_library(busway_rig faulty_disk.cc nats_server.cc process.cc sample_events.cc scratch.cc
  sockets.cc)
target_link_libraries(busway_rig PUBLIC busway busway_jetstream SQLite3::SQLite3)
target_compile_definitions(busway_rig PRIVATE
  BUSWAY_DOWNLOADED_SERVER="${PROJECT_SOURCE_DIR}/build/servers/trixie/usr/sbin/nats-server")

if(BUSWAY_PROGRAM)
  busway_library(busway_service_rig deployment.cc receiver.cc)
  target_link_libraries(busway_service_rig PUBLIC busway_rig busway_service)
  target_compile_definitions(busway_service_rig PRIVATE
    BUSWAY_PROGRAM_FILE="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/busway")
  add_dependencies(busway_service_rig busway_cli)
endif()
