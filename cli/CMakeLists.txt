find_package(CLI11 REQUIRED)

busway_program(busway_cli
  bus_grammar.cc catalog.cc demo.cc dlq.cc files.cc grammar.cc input.cc listen.cc main.cc manage.cc
  name_report.cc output.cc pub.cc remote.cc remote_dlq.cc remote_pub.cc remote_status.cc
  remote_sub.cc serve.cc service_grammar.cc status.cc sub.cc subscribers.cc target.cc webhooks.cc)
target_link_libraries(busway_cli PRIVATE busway_service Boost::json CLI11::CLI11)
target_compile_definitions(busway_cli PRIVATE BUSWAY_VERSION="${PROJECT_VERSION}")
set_target_properties(busway_cli PROPERTIES OUTPUT_NAME busway)
