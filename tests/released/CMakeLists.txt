# Programs that use the released commit's library, for `./dev upgrade` and `./dev bench`. This is a
# project of its own, because the two versions of Busway have the same targets.
cmake_minimum_required(VERSION 4.4)
project(released_client LANGUAGES CXX)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

add_subdirectory("${RELEASED_SOURCE}" busway EXCLUDE_FROM_ALL)
find_package(fmt REQUIRED)

add_executable(released-client chaos_client.cc "${RELEASED_SOURCE}/tests/chaos/clients.cc")
target_include_directories(released-client PRIVATE "${RELEASED_SOURCE}")
target_link_libraries(released-client PRIVATE busway::busway fmt::fmt)

add_executable(busway-bench-lone-released ../../bench/programs/lone_member.cc)
target_link_libraries(busway-bench-lone-released PRIVATE busway::busway fmt::fmt)
