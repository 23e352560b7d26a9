# What both bus/ and jetstream/ need. It depends on no other folder.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
busway_library(busway_base ${sources})
target_link_libraries(busway_base PRIVATE OpenSSL::Crypto simdjson::simdjson)
