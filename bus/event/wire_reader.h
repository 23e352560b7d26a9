#pragma once

#include <protozero/exception.hpp>
#include <protozero/pbf_reader.hpp>

#include <string_view>

#include <busway/text_map.h>
#include <busway/time.h>

namespace busway {

/// Throws protozero::exception on bytes that are not Protocol Buffers.
using WireReader = protozero::pbf_reader;

/// What WireReader::tag_and_type() gives for a field of each kind.
template <class Field>
constexpr std::uint32_t text_key(Field field) {
  return protozero::tag_and_type(field, protozero::pbf_wire_type::length_delimited);
}
template <class Field>
constexpr std::uint32_t integer_key(Field field) {
  return protozero::tag_and_type(field, protozero::pbf_wire_type::varint);
}

inline WireReader read_wire(std::string_view bytes) { return {bytes.data(), bytes.size()}; }

inline std::string_view read_text(WireReader& reader) {
  const auto view = reader.get_view();
  return {view.data(), view.size()};
}

inline Time read_time(WireReader& reader) {
  std::int64_t seconds = 0;
  std::uint32_t nanos = 0;
  for (WireReader time = reader.get_message(); time.next();) {
    switch (time.tag_and_type()) {
      case protozero::tag_and_type(1, protozero::pbf_wire_type::fixed64):
        seconds = time.get_sfixed64();
        break;
      case protozero::tag_and_type(2, protozero::pbf_wire_type::fixed32):
        nanos = time.get_fixed32();
        break;
      default: time.skip();
    }
  }
  return {seconds, nanos};
}

inline void read_map_entry(WireReader& reader, TextMap& map) {
  std::string_view key;
  std::string_view value;
  for (WireReader entry = reader.get_message(); entry.next();) {
    switch (entry.tag_and_type()) {
      case text_key(1): key = read_text(entry); break;
      case text_key(2): value = read_text(entry); break;
      default: entry.skip();
    }
  }
  map.insert_or_assign(std::string(key), value);
}

}  // namespace busway
