# Errors, time, text, threads and locks. This folder depends on no other.
busway_library(busway_base)
target_link_libraries(busway_base PRIVATE OpenSSL::Crypto simdjson::simdjson)
busway_part(. IN busway_base EXPORTS *.h)
