find_package(CLI11 REQUIRED)

busway_program(busway_cli
  catalog.cc demo.cc dlq.cc files.cc input.cc main.cc name_report.cc output.cc pub.cc
  status.cc sub.cc subscribers.cc target.cc)
target_link_libraries(busway_cli PRIVATE busway Boost::json CLI11::CLI11)
target_compile_definitions(busway_cli PRIVATE BUSWAY_VERSION="${PROJECT_VERSION}")
set_target_properties(busway_cli PROPERTIES OUTPUT_NAME busway)
