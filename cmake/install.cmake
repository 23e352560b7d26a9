# What `cmake --install` gives, as two components: `library` and `program`.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/busway")

# Installs libraries, each with the headers of its folder. busway_x is imported as busway::x.
function(busway_export name)
  foreach(target IN LISTS ARGN)
    string(REGEX REPLACE "^busway_" "" short_name ${target})
    set_target_properties(${target} PROPERTIES EXPORT_NAME ${short_name})
    get_target_property(folder ${target} SOURCE_DIR)
    if(EXISTS "${folder}/include")
      install(DIRECTORY "${folder}/include/" TYPE INCLUDE COMPONENT library)
    endif()
  endforeach()
  install(TARGETS ${ARGN} EXPORT ${name} COMPONENT library
    INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
  install(EXPORT ${name} NAMESPACE busway:: DESTINATION "${package_dir}" COMPONENT library)
endfunction()

busway_export(busway-targets busway busway_base busway_bus busway_jetstream)
if(TARGET busway_service)
  busway_export(busway-service-targets busway_service)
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
  install(TARGETS busway_cli COMPONENT program)
  install(FILES packaging/busway.service DESTINATION lib/systemd/system COMPONENT program)
  install(FILES README.md CHANGELOG.md TYPE DOC COMPONENT program)
  install(DIRECTORY docs TYPE DOC COMPONENT program)
endif()
