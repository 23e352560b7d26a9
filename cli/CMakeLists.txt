busway_program(busway_cli)
target_link_libraries(busway_cli PRIVATE busway_service CLI11::CLI11)
target_compile_definitions(busway_cli PRIVATE BUSWAY_VERSION="${PROJECT_VERSION}")
set_target_properties(busway_cli PROPERTIES OUTPUT_NAME busway)
# GCC misreads the erase in CLI11's get_options.
target_compile_options(busway_cli PRIVATE -Wno-free-nonheap-object)
if(CMAKE_BUILD_TYPE STREQUAL "Release" AND NOT BUILD_SHARED_LIBS)
  # The program is packaged for systems whose C++ library is older than the compiler's.
  target_link_options(busway_cli PRIVATE -static-libstdc++)
endif()

# Input, output, and the bus or service that a command is aimed at.
busway_part(common IN busway_cli USES base bindings bus client service/config EXPORTS *.h)
# What pub, sub, dlq and status need, implemented once over a bus and once over a service.
busway_part(backends IN busway_cli USES cli/common EXPORTS *.h)
# One file for each command. It makes the calls and prints the result.
busway_part(commands IN busway_cli USES cli/backends service/config service/store EXPORTS *.h)
# The flags and help texts of every command.
busway_part(parse IN busway_cli USES cli/commands EXPORTS command_line.h)
busway_part(. IN busway_cli USES cli/parse)
