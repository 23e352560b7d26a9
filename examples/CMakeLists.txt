busway_program(busway_example_billing billing.cc)
target_link_libraries(busway_example_billing PRIVATE busway::busway)

busway_program(busway_example_reminder reminder.cc)
target_link_libraries(busway_example_reminder PRIVATE busway::busway)

busway_program(busway_example_payouts payouts.cc)
target_link_libraries(busway_example_payouts PRIVATE busway::busway)

busway_program(busway_example_coroutines coroutines.cc)
target_link_libraries(busway_example_coroutines PRIVATE busway::busway)

if(TARGET busway::service)
  busway_program(busway_example_ledger ledger.cc)
  target_link_libraries(busway_example_ledger PRIVATE busway::busway SQLite3::SQLite3)

  busway_program(busway_example_shop shop.cc)
  target_link_libraries(busway_example_shop PRIVATE busway::service)
endif()

get_directory_property(examples BUILDSYSTEM_TARGETS)
busway_unoptimized(${examples})
add_custom_target(busway_examples DEPENDS ${examples})
