# The released commit's own chaos clients, for `./dev upgrade`. A project of its own, because the two
# versions of Busway have the same targets.
cmake_minimum_required(VERSION 3.25)
project(released_client LANGUAGES CXX)

add_subdirectory("${RELEASED_SOURCE}" busway EXCLUDE_FROM_ALL)
find_package(fmt REQUIRED)

add_executable(released-client main.cc "${RELEASED_SOURCE}/tests/chaos/clients.cc")
target_include_directories(released-client PRIVATE "${RELEASED_SOURCE}")
target_link_libraries(released-client PRIVATE busway::busway fmt::fmt)
