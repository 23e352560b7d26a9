find_package(doctest REQUIRED)
find_package(rapidcheck REQUIRED)
include(doctest)

busway_library(busway_test_main common/main.cc common/world.cc)
busway_protobuf(busway_test_main "${PROJECT_SOURCE_DIR}" tests/common/shop.proto)
target_link_libraries(busway_test_main PUBLIC busway_rig busway_jetstream doctest::doctest)
target_compile_definitions(busway_test_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS
  BUSWAY_SOURCE_DIR="${PROJECT_SOURCE_DIR}" BUSWAY_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")

# Each case is a test of its own, in its own process and with its own servers.
function(busway_tests folder label)
  file(GLOB sources CONFIGURE_DEPENDS "${folder}/*.cc")
  busway_program(${folder}_tests ${sources})
  target_link_libraries(${folder}_tests PRIVATE busway_test_main ${ARGN})
  busway_unoptimized(${folder}_tests)
  doctest_discover_tests(${folder}_tests TEST_PREFIX "${folder}: "
    PROPERTIES LABELS ${label} TIMEOUT 300 SKIP_REGULAR_EXPRESSION "SKIPPED:")
endfunction()

# What protoc makes of the published .proto files, to hold our own codec to.
busway_library(busway_reference_proto)
busway_protobuf(busway_reference_proto "${PROJECT_SOURCE_DIR}/bus/proto"
  busway/catalog.proto busway/wire.proto)
target_link_libraries(busway_reference_proto PUBLIC busway_rules_proto)

busway_program(busway_test_member common/member_main.cc)
target_link_libraries(busway_test_member PRIVATE busway)

busway_library(busway_returning_handlers compile_errors/returning_handlers.cc)
target_link_libraries(busway_returning_handlers PRIVATE busway)
set(includes "$<TARGET_PROPERTY:busway_returning_handlers,INCLUDE_DIRECTORIES>")
foreach(case HANDLER BATCH SINK LISTENER)
  set(name "compile_errors: a ${case} that returns something is refused")
  add_test(NAME "${name}" COMMAND_EXPAND_LISTS
    COMMAND "${CMAKE_CXX_COMPILER}" -std=c++23 -fsyntax-only -D${case} "-I$<JOIN:${includes},;-I>"
      "${CMAKE_CURRENT_SOURCE_DIR}/compile_errors/returning_handlers.cc")
  set_tests_properties("${name}" PROPERTIES PASS_REGULAR_EXPRESSION "must return void")
endforeach()

# Each header is included with the include path of the part jetstream/.
function(busway_include_test name header expected)
  set(includes "$<TARGET_PROPERTY:busway_part_jetstream,INCLUDE_DIRECTORIES>")
  add_test(NAME "compile_errors: ${name}" COMMAND_EXPAND_LISTS
    COMMAND "${CMAKE_CXX_COMPILER}" -std=c++23 -M "-I$<JOIN:${includes},;-I>" -include ${header}
      -x c++ /dev/null)
  set_tests_properties("compile_errors: ${name}" PROPERTIES PASS_REGULAR_EXPRESSION "${expected}")
endfunction()
set(not_found "No such file|file not found")
busway_include_test("a part can include what its dependencies export" base/text.h
  "exported/base/text.h")
busway_include_test("a part cannot include a part that it does not use" bus/event/identity.h
  "${not_found}")

busway_unoptimized(busway_test_main busway_reference_proto busway_test_member busway_returning_handlers)

busway_tests(unit unit busway_reference_proto rapidcheck)
# Tests start in this order, and the longest are here.
busway_tests(jetstream concurrent)
busway_tests(conformance concurrent)
add_dependencies(jetstream_tests busway_test_member)
add_custom_target(sanitized_tests DEPENDS conformance_tests jetstream_tests)

if(BUSWAY_PROGRAM)
  busway_tests(cli program)
  add_dependencies(cli_tests busway_cli busway_example_billing busway_example_coroutines
    busway_example_ledger busway_example_payouts busway_example_reminder)
  busway_tests(journal program)
  add_dependencies(journal_tests busway_cli)
  busway_tests(service program busway_service_rig)
  add_dependencies(service_tests busway_example_shop busway_test_member)
  add_subdirectory(chaos)
endif()
