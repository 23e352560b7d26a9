busway_program(busway_chaos checker.cc clients.cc folder_storm.cc main.cc network.cc
  service_storm.cc storm.cc testbed.cc upgrade.cc)
target_link_libraries(busway_chaos PRIVATE busway_service_rig busway_jetstream)
set_target_properties(busway_chaos PROPERTIES OUTPUT_NAME busway-chaos)

busway_program(chaos_tests checker.cc checker_test.cc)
target_link_libraries(chaos_tests PRIVATE busway_test_main)
busway_unoptimized(chaos_tests)
doctest_discover_tests(chaos_tests TEST_PREFIX "chaos: ")

add_test(NAME "chaos: a short run on loopback loses nothing"
  COMMAND busway_chaos --faults 6 --events 20000 --rate 1000 --longest-fault 2)

# Each kind of violation to plant, and the word for it in the verdict.
set(kinds loss misorder early)
set(words lost misordered early)
foreach(kind word IN ZIP_LISTS kinds words)
  set(name "chaos: the checker fails on a planted violation, ${kind}")
  add_test(NAME "${name}" COMMAND busway_chaos --faults 0 --events 7000 --rate 1000 --plant-${kind})
  set_tests_properties("${name}" PROPERTIES
    PASS_REGULAR_EXPRESSION "FAILED:[^\n]* [1-9][0-9]* ${word}")
endforeach()

foreach(mode single-node nats)
  add_test(NAME "chaos: the service loses nothing to kill -9, ${mode}"
    COMMAND busway_chaos --service ${mode} --faults 4 --longest-fault 1)
endforeach()

foreach(fault kills power-cuts)
  add_test(NAME "chaos: a bus in a folder loses nothing to ${fault}"
    COMMAND busway_chaos --folder ${fault} --faults 20)
endforeach()
set(name "chaos: the checker fails on a disk that ignores syncs")
add_test(NAME "${name}" COMMAND busway_chaos --folder power-cuts --faults 20 --plant-loss)
set_tests_properties("${name}" PROPERTIES PASS_REGULAR_EXPRESSION "FAILED: [1-9][0-9]* lost")
