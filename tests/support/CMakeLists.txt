# Real processes, servers and sockets, for the tests and the benchmark.
busway_library(busway_rig nats_server.cc process.cc sample_events.cc scratch.cc sockets.cc)
target_link_libraries(busway_rig PUBLIC busway busway_jetstream)
