file(GLOB sources CONFIGURE_DEPENDS *.cc)
busway_library(busway_jetstream ${sources})
target_link_libraries(busway_jetstream PUBLIC busway_base PRIVATE Boost::json OpenSSL::SSL PkgConfig::nats)
