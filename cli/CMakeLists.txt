find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
busway_program(busway_cli ${sources})
target_link_libraries(busway_cli PRIVATE busway_service Boost::json CLI11::CLI11)
target_compile_definitions(busway_cli PRIVATE BUSWAY_VERSION="${PROJECT_VERSION}")
set_target_properties(busway_cli PROPERTIES OUTPUT_NAME busway)
