# What both bus/ and jetstream/ need. It depends on no other folder.
busway_library(busway_base crypto.cc pattern.cc text.cc text_file.cc time.cc uuid.cc)
target_link_libraries(busway_base PRIVATE OpenSSL::Crypto simdjson::simdjson)
