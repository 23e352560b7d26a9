busway_program(busway_example_billing billing.cc)
target_link_libraries(busway_example_billing PRIVATE busway::busway)

if(TARGET busway::service)
  busway_program(busway_example_shop shop.cc)
  target_link_libraries(busway_example_shop PRIVATE busway::service)
endif()
