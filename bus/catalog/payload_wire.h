#pragma once

#include "bus/catalog/fields.h"
#include "bus/event/wire_reader.h"
#include "bus/event/wire_writer.h"

/// Writing and reading the typed payloads in the Protocol Buffers encoding.
namespace busway {

template <class T>
[[gnu::always_inline]] inline void write_wire_fields(WireWriter& writer, const T& object) {
  for_each_field(object,
                 [&]<class F>(F /*field*/, const auto& member) __attribute__((always_inline)) {
                   constexpr std::uint32_t number = F::spec.number;
                   if (__builtin_expect(!is_present(member), F::spec.optional)) return;
                   const auto& value = value_of(member);
                   using Value = std::remove_cvref_t<decltype(value)>;
                   if constexpr (std::is_same_v<Value, std::string>) {
                     writer.text(number, value);
                   } else if constexpr (std::is_same_v<Value, Time>) {
                     writer.time(number, value);
                   } else if constexpr (std::is_same_v<Value, TextMap>) {
                     writer.text_map(number, value);
                   } else if constexpr (std::is_same_v<Value, bool>) {
                     writer.integer(number, value);
                   } else if constexpr (std::is_same_v<Value, std::int64_t>) {
                     writer.fixed64(number, value);
                   } else {
                     for (const std::string& text : value) writer.text(number, text);
                   }
                 });
}

constexpr std::uint32_t key_of(const FieldSpec& spec) {
  if (spec.kind == FieldKind::integer) return wire_key(spec.number, fixed64_type);
  return spec.kind == FieldKind::boolean ? integer_key(spec.number) : text_key(spec.number);
}

template <class Value>
[[gnu::always_inline]] inline void read_wire_value(WireReader& reader, Value& value) {
  if constexpr (std::is_same_v<Value, std::string>) {
    const std::string_view text = reader.text();
    if (value.size() != text.size()) [[unlikely]]
      value.resize(text.size());
    copy_bytes(text, value.data());
  } else if constexpr (std::is_same_v<Value, Time>) {
    value = reader.time();
  } else if constexpr (std::is_same_v<Value, TextMap>) {
    reader.map_entry(value);
  } else if constexpr (std::is_same_v<Value, bool>) {
    value = reader.integer() != 0;
  } else if constexpr (std::is_same_v<Value, std::int64_t>) {
    value = reader.fixed64();
  } else {
    value.emplace_back(reader.text());
  }
}

template <class T>
[[gnu::noinline]] void read_out_of_order_fields(WireReader reader, T& object) {
  while (!reader.at_end()) {
    const std::uint32_t key = reader.key();
    bool known = false;
    for_each_field(object, [&]<class F>(F /*field*/, auto& member) {
      if (key != key_of(F::spec)) return;
      read_wire_value(reader, fill(member));
      known = true;
    });
    if (!known) reader.skip(key);
  }
}

template <class T>
void read_wire_fields(std::string_view bytes, T& object) {
  WireReader reader(bytes);
  // Encoders write fields in their declared order, so that is tried first. The format allows any
  // order.
  for_each_field(object, [&]<class F>(F /*field*/, auto& member) __attribute__((always_inline)) {
    constexpr std::uint32_t key = key_of(F::spec);
    if constexpr (F::spec.kind == FieldKind::text_list || F::spec.kind == FieldKind::text_map) {
      for (clear(member); reader.take(key);) read_wire_value(reader, fill(member));
    } else if (__builtin_expect(reader.take(key), !F::spec.optional)) {
      read_wire_value(reader, fill(member));
    } else if (is_present(member)) [[unlikely]] {
      clear(member);
    }
  });
  if (!reader.at_end()) read_out_of_order_fields(reader, object);
}

}  // namespace busway
