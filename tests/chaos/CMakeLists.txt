busway_program(busway_chaos checker.cc clients.cc main.cc network.cc service_storm.cc storm.cc)
target_link_libraries(busway_chaos PRIVATE busway_service_rig busway_jetstream)
set_target_properties(busway_chaos PROPERTIES OUTPUT_NAME busway-chaos)

add_test(NAME "chaos: a short run on loopback loses nothing"
  COMMAND busway_chaos --faults 6 --events 100000 --longest-fault 2)
add_test(NAME "chaos: the checker fails when a loss is planted"
  COMMAND busway_chaos --faults 0 --events 1000 --plant-loss)
set_tests_properties("chaos: the checker fails when a loss is planted" PROPERTIES
  PASS_REGULAR_EXPRESSION "FAILED: [1-9][0-9]* lost, 0 invented")

foreach(mode single-node nats)
  add_test(NAME "chaos: the service loses nothing to kill -9, ${mode}"
    COMMAND busway_chaos --service ${mode} --faults 4 --longest-fault 1)
endforeach()
