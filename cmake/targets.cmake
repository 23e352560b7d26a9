# What every target of the project shares. Private headers are included by their path from the root.
# Sources outside any part, such as tests, can include every header; see parts.cmake.
function(busway_settings target)
  target_compile_features(${target} PUBLIC cxx_std_23)
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}")
  target_include_directories(${target} SYSTEM PRIVATE "${PROJECT_BINARY_DIR}/generated")
  target_include_directories(${target} SYSTEM PRIVATE ${Boost_INCLUDE_DIRS})
  target_compile_options(${target} PRIVATE
    "SHELL:-include \"${PROJECT_SOURCE_DIR}/cmake/private_boost.h\"")
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow -Wnon-virtual-dtor
    -Woverloaded-virtual $<$<BOOL:${BUSWAY_WERROR}>:-Werror>)
  # Pairing two small loads into one vector load stalls on the stores just before them.
  target_compile_options(${target} PRIVATE -fno-tree-slp-vectorize)
  # Most of a build goes to headers, so sources are compiled a dozen at a time.
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 12)
  if(CMAKE_BUILD_TYPE MATCHES "^(Lint|Sanitize)$")
    # These builds are made only to check the code, so each target is one unit.
    set_target_properties(${target} PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
  endif()
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # In a unity build, GCC warns about each included .cc file as if it were a header.
    target_compile_options(${target} PRIVATE -Wno-subobject-linkage)
    # It also warns about every function that takes a temporary and returns any reference.
    target_compile_options(${target} PRIVATE -Wno-dangling-reference)
  endif()
  target_link_libraries(${target} PRIVATE fmt::fmt Threads::Threads)
endfunction()

# The library is static, unless BUILD_SHARED_LIBS is set.
function(busway_library target)
  add_library(${target} ${ARGN})
  # Until version 1.0, each minor version may break the ABI.
  set_target_properties(${target} PROPERTIES VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR} DEFINE_SYMBOL "")
  busway_settings(${target})
  if(BUILD_SHARED_LIBS)
    cmake_language(EVAL CODE "cmake_language(DEFER CALL busway_share_private_links ${target})")
  endif()
  if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/include")
    target_include_directories(${target} PUBLIC
      "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
  endif()
endfunction()

# A static library passes its private dependencies on to whatever links it, and a shared one does
# not. The program and the tests include private headers and so need them. This passes them on in
# the build tree only.
function(busway_share_private_links target)
  get_property(links TARGET ${target} PROPERTY LINK_LIBRARIES)
  list(TRANSFORM links REPLACE "(.+)" "$<BUILD_INTERFACE:$<LINK_ONLY:\\1>>")
  set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES ${links})
endfunction()

# For code that only tests or the build run. Optimizing it would cost more time than it saves.
function(busway_unoptimized)
  foreach(target IN LISTS ARGN)
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release,Sanitize>:-O0>)
  endforeach()
endfunction()

function(busway_program target)
  add_executable(${target} ${ARGN})
  busway_settings(${target})
endfunction()

# Every generated header, which is all that clang-tidy needs built.
add_custom_target(busway_generated)

function(busway_generates target header)
  cmake_path(GET header STEM name)
  add_custom_target(${target}_${name}_h DEPENDS "${header}")
  add_dependencies(${target} ${target}_${name}_h)
  add_dependencies(busway_generated ${target}_${name}_h)
endfunction()

# Compiles .proto files, given by their path from `root`, into the target.
function(busway_protobuf target root)
  set(out "${PROJECT_BINARY_DIR}/generated")
  file(MAKE_DIRECTORY "${out}")
  foreach(proto IN LISTS ARGN)
    string(REGEX REPLACE "proto$" "pb" stem "${out}/${proto}")
    add_custom_command(OUTPUT "${stem}.cc" "${stem}.h"
      COMMAND protobuf::protoc "-I${root}" "--cpp_out=${out}" "${root}/${proto}"
      DEPENDS "${root}/${proto}" VERBATIM)
    set_source_files_properties("${stem}.cc" PROPERTIES
      COMPILE_OPTIONS -w SKIP_UNITY_BUILD_INCLUSION ON)
    target_sources(${target} PRIVATE "${stem}.cc" "${stem}.h")
    busway_generates(${target} "${stem}.h")
  endforeach()
  target_link_libraries(${target} PUBLIC protobuf::libprotobuf)
endfunction()
