#pragma once

#include "bus/catalog/fields.h"
#include "bus/event/wire_reader.h"
#include "bus/event/wire_writer.h"

namespace busway {

template <class T>
void write_wire_fields(WireWriter& destination, const T& object) {
  // A local writer stays in registers: stores through char* could alias one in memory.
  WireWriter writer = destination;
  for_each_field(object, [&](const FieldSpec& spec, const auto& member)
                             __attribute__((always_inline)) {
    if (!is_present(member)) return;
    const auto& value = value_of(member);
    using Value = std::remove_cvref_t<decltype(value)>;
    if constexpr (std::is_same_v<Value, std::string>) {
      writer.text(spec.number, value);
    } else if constexpr (std::is_same_v<Value, Time>) {
      writer.time(spec.number, value);
    } else if constexpr (std::is_same_v<Value, TextMap>) {
      writer.text_map(spec.number, value);
    } else if constexpr (std::is_integral_v<Value>) {
      writer.integer(spec.number, value);
    } else {
      for (const std::string& text : value) writer.text(spec.number, text);
    }
  });
  destination = writer;
}

inline void read_value(WireReader& reader, std::string& text) { text = read_text(reader); }
inline void read_value(WireReader& reader, std::int64_t& number) { number = reader.get_int64(); }
inline void read_value(WireReader& reader, bool& flag) { flag = reader.get_uint64() != 0; }
inline void read_value(WireReader& reader, Time& time) { time = read_time(reader); }
inline void read_value(WireReader& reader, TextMap& map) { read_map_entry(reader, map); }
inline void read_value(WireReader& reader, std::vector<std::string>& list) {
  list.emplace_back(read_text(reader));
}

template <class T>
void read_wire_fields(std::string_view bytes, T& object) {
  clear_fields(object);
  try {
    WireReader reader = read_wire(bytes);
    const auto next_key = [&] { return reader.next() ? reader.tag_and_type() : 0; };
    // Fields come in their declared order, as a rule, so that one pass takes them all.
    for (std::uint32_t key = next_key(); key != 0;) {
      bool known = false;
      for_each_field(object, [&](const FieldSpec& spec, auto& member)
                                 __attribute__((always_inline)) {
        const bool is_number = spec.kind == FieldKind::integer || spec.kind == FieldKind::boolean;
        while (key == (is_number ? integer_key(spec.number) : text_key(spec.number))) {
          read_value(reader, fill(member));
          key = next_key();
          known = true;
        }
      });
      if (!known) {
        reader.skip();
        key = next_key();
      }
    }
  } catch (const protozero::exception&) {
    refuse("the payload's bytes are not a valid {}", Declared<T>::spec.name);
  }
}

}  // namespace busway
