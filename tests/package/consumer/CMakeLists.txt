# Somebody else's project. run.sh copies it out of the checkout, with the README's example.
cmake_minimum_required(VERSION 4.4)
project(shop LANGUAGES CXX)

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(busway GIT_REPOSITORY "${REPOSITORY}" GIT_TAG main)
  FetchContent_MakeAvailable(busway)
else()
  find_package(busway 0.1 REQUIRED COMPONENTS ${COMPONENTS})
endif()

add_executable(billing billing.cc)
target_link_libraries(billing PRIVATE busway::busway)

if(COMPONENTS STREQUAL service)
  add_executable(embedded embedded.cc)
  target_link_libraries(embedded PRIVATE busway::service)
endif()
