# What `cmake --install` gives, as two components: `library` and `program`.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/busway")

# Installs libraries, each with the headers of its folder. busway_x is imported as busway::x.
function(busway_export name)
  foreach(target IN LISTS ARGN)
    string(REGEX REPLACE "^busway_" "" short_name ${target})
    set_target_properties(${target} PROPERTIES EXPORT_NAME ${short_name})
    set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH "$ORIGIN")
    get_target_property(folder ${target} SOURCE_DIR)
    if(EXISTS "${folder}/include")
      install(DIRECTORY "${folder}/include/" TYPE INCLUDE COMPONENT library)
    endif()
  endforeach()
  install(TARGETS ${ARGN} EXPORT ${name} COMPONENT library
    INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
  install(EXPORT ${name} NAMESPACE busway:: DESTINATION "${package_dir}" COMPONENT library)
endfunction()

# Installs <name>.pc. It finds the prefix from its own location, so the installation can be moved.
function(busway_pkg_config name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" DESCRIPTION "LIBRARIES;REQUIRES;STATIC_REQUIRES")
  if(NOT BUILD_SHARED_LIBS)
    list(APPEND arg_REQUIRES ${arg_STATIC_REQUIRES})
  endif()
  list(JOIN arg_REQUIRES " " requires)
  list(TRANSFORM arg_LIBRARIES PREPEND -l)
  list(JOIN arg_LIBRARIES " " libraries)
  cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX
    BASE_DIRECTORY "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" OUTPUT_VARIABLE prefix)
  configure_file(cmake/busway.pc.in ${name}.pc @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/${name}.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig"
    COMPONENT library)
endfunction()

# In link order: each library comes before those that it uses.
set(bus_libraries busway busway_bus busway_jetstream busway_base)
busway_export(busway-targets ${bus_libraries})
busway_pkg_config(busway DESCRIPTION "${PROJECT_DESCRIPTION}" LIBRARIES ${bus_libraries}
  REQUIRES protobuf STATIC_REQUIRES fmt liblz4 libnats libpcre2-8 openssl re2 simdjson sqlite3)
if(TARGET busway_service)
  busway_export(busway-service-targets busway_service)
  busway_pkg_config(busway-service DESCRIPTION "Busway's service for durable intake and webhooks"
    LIBRARIES busway_service REQUIRES busway sqlite3
    STATIC_REQUIRES libcurl libzstd prometheus-cpp-core)
endif()
install(FILES "${PROJECT_BINARY_DIR}/generated/include/busway/payloads.h"
  DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/busway" COMPONENT library)
# Beside the headers, which is where protoc looks for imports.
install(DIRECTORY bus/proto/ TYPE INCLUDE COMPONENT library)

configure_file(cmake/busway-config.cmake.in package/busway-config.cmake @ONLY)
write_basic_package_version_file(package/busway-config-version.cmake
  COMPATIBILITY SameMinorVersion)
install(DIRECTORY "${PROJECT_BINARY_DIR}/package/" DESTINATION "${package_dir}" COMPONENT library)

if(BUSWAY_PROGRAM)
  if(BUILD_SHARED_LIBS)
    cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR
      BASE_DIRECTORY "${CMAKE_INSTALL_FULL_BINDIR}" OUTPUT_VARIABLE libraries)
    set_property(TARGET busway_cli APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${libraries}")
  endif()
  install(TARGETS busway_cli COMPONENT program)
  install(FILES packaging/busway.service DESTINATION lib/systemd/system COMPONENT program)
  install(FILES README.md CHANGELOG.md TYPE DOC COMPONENT program)
  install(DIRECTORY docs TYPE DOC COMPONENT program)
endif()
