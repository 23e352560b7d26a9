#pragma once

#include <cstdint>
#include <string_view>

#include <busway/text_map.h>
#include <busway/time.h>

#include "base/bytes.h"
#include "base/fail.h"
#include "bus/event/wire_key.h"

namespace busway {

/// Reads the fields of one Protocol Buffers message in place. It throws Error on malformed bytes,
/// and never reads past the end. wire_key.h says why libprotobuf is not used.
class WireReader {
 public:
  explicit WireReader(std::string_view bytes) : next_(bytes.begin()), end_(bytes.end()) {}

  [[nodiscard]] bool at_end() const { return next_ == end_; }
  [[nodiscard]] const char* position() const { return next_; }

  /// Reads the next field's key. Read or skip the value before you read another key.
  [[gnu::always_inline]] std::uint32_t key() {
    const std::uint64_t key = integer();
    if (key < 8 || key > UINT32_MAX) refuse_malformed();
    return static_cast<std::uint32_t>(key);
  }

  /// Consumes the next key only if it is `key` in its shortest encoding.
  [[gnu::always_inline]] bool take(std::uint32_t key) {
    if (key < 0x80) {
      if (next_ == end_ || load<std::uint8_t>(next_) != key) return false;
      ++next_;
    } else {
      if (end_ - next_ < 2 ||
          load<std::uint16_t>(next_) != ((key & 0x7FU) | 0x80U | key >> 7U << 8U)) {
        return false;
      }
      next_ += 2;
    }
    return true;
  }

  [[gnu::always_inline]] std::uint64_t integer() {
    std::uint64_t value = load<std::uint8_t>(advance(1));
    if (value < 0x80) [[likely]]
      return value;
    value &= 0x7FU;
    for (unsigned shift = 7; shift < 70; shift += 7) {
      const std::uint64_t byte = load<std::uint8_t>(advance(1));
      value |= (byte & 0x7FU) << shift;
      if (byte < 0x80) return value;
    }
    refuse_malformed();
  }

  [[gnu::always_inline]] std::string_view text() {
    const std::uint64_t size = integer();
    return {advance(size), size};
  }

  [[gnu::always_inline]] std::int64_t fixed64() { return load<std::int64_t>(advance(8)); }

  [[gnu::always_inline]] Time time() {
    const std::string_view bytes = text();
    if (bytes.size() == time_bytes && bytes[0] == seconds_key && bytes[9] == nanos_key) [[likely]] {
      return {load<std::int64_t>(&bytes[1]), load<std::uint32_t>(&bytes[10])};
    }
    return time_in_any_layout(bytes);
  }

  std::pair<std::string_view, std::string_view> map_entry() {
    std::string_view name;
    std::string_view value;
    for (WireReader entry(text()); !entry.at_end();) {
      switch (const std::uint32_t key = entry.key()) {
        case text_key(1): name = entry.text(); break;
        case text_key(2): value = entry.text(); break;
        default: entry.skip(key);
      }
    }
    return {name, value};
  }

  void map_entry(TextMap& map) {
    const auto [name, value] = map_entry();
    map.insert_or_assign(std::string(name), value);
  }

  [[gnu::always_inline]] void skip(std::uint32_t key) {
    switch (key & 7U) {
      case varint_type: integer(); break;
      case fixed64_type: advance(8); break;
      case bytes_type: text(); break;
      case fixed32_type: advance(4); break;
      default: refuse_malformed();
    }
  }

 private:
  [[gnu::noinline]] static Time time_in_any_layout(std::string_view bytes) {
    std::int64_t seconds = 0;
    std::uint32_t nanos = 0;
    for (WireReader fields(bytes); !fields.at_end();) {
      switch (const std::uint32_t key = fields.key()) {
        case seconds_key: seconds = fields.fixed64(); break;
        case nanos_key: nanos = load<std::uint32_t>(fields.advance(4)); break;
        default: fields.skip(key);
      }
    }
    return {seconds, nanos};
  }

  [[gnu::always_inline]] const char* advance(std::uint64_t size) {
    const auto left = static_cast<std::uint64_t>(end_ - next_);
    if (size > left) refuse_malformed();
    next_ += size;
    return next_ - size;
  }

  [[noreturn, gnu::cold, gnu::noinline]] static void refuse_malformed() {
    refuse("the bytes are not valid Protocol Buffers");
  }

  const char* next_;
  const char* end_;
};

}  // namespace busway
