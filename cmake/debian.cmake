# `cpack` makes a Debian package of each component, for the release that it runs on.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Busway maintainers")
set(CPACK_PACKAGE_DIRECTORY "${PROJECT_BINARY_DIR}/packages")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_DEBIAN_PROGRAM_PACKAGE_NAME busway)
set(CPACK_DEBIAN_PROGRAM_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PROGRAM_DESCRIPTION
  "The busway program, and a systemd unit that runs the service on a single node.")
set(CPACK_DEBIAN_PROGRAM_PACKAGE_SHLIBDEPS ON)
# Without it, no webhook endpoint's certificate can be verified.
set(CPACK_DEBIAN_PROGRAM_PACKAGE_DEPENDS ca-certificates)
set(CPACK_DEBIAN_PROGRAM_PACKAGE_SUGGESTS "nats-server (>= 2.10.27)")
set(CPACK_DEBIAN_PROGRAM_PACKAGE_CONTROL_EXTRA
  "${PROJECT_SOURCE_DIR}/packaging/postinst" "${PROJECT_SOURCE_DIR}/packaging/prerm")

set(CPACK_DEBIAN_LIBRARY_PACKAGE_NAME libbusway-dev)
set(CPACK_DEBIAN_LIBRARY_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_LIBRARY_DESCRIPTION
  "Headers, static libraries, .proto files, and the CMake and pkg-config files.")
string(JOIN ", " CPACK_DEBIAN_LIBRARY_PACKAGE_DEPENDS
  libfmt-dev liblz4-dev libnats-dev libpcre2-dev libprotobuf-dev libre2-dev libsimdjson-dev
  libsqlite3-dev libssl-dev pkgconf)
# Only busway::service needs these.
set(CPACK_DEBIAN_LIBRARY_PACKAGE_SUGGESTS
  "libcurl4-openssl-dev, libzstd-dev, prometheus-cpp-dev")

include(CPack)
