#pragma once

#include <protozero/pbf_reader.hpp>
#include <protozero/varint.hpp>

#include <bit>
#include <cstring>
#include <span>
#include <string_view>
#include <utility>

#include <busway/event.h>

#include "base/fail.h"

namespace busway {

[[noreturn]] inline void refuse_oversized_event() {
  fail(ErrorCode::too_large, "the event is larger than the limit of 1,000 KiB encoded");
}

/// Writes Protocol Buffers fields straight into the memory of one event. Generated classes would
/// cost more than all the rest of an in-process publish.
class WireWriter {
 public:
  /// Numbers are written without a check, so the memory has this much to spare after the limit.
  static constexpr std::size_t slack_bytes = 1024;

  /// `memory` holds max_event_bytes + slack_bytes.
  explicit WireWriter(char* memory) : start_(memory), end_(memory) {}

  std::string_view text(std::uint32_t field, std::string_view value) {
    key(field, protozero::pbf_wire_type::length_delimited);
    varint(value.size());
    const char* place = end_;
    copy(value, reserve(value.size()));
    return {place, value.size()};
  }

  void integer(std::uint32_t field, std::int64_t value) {
    key(field, protozero::pbf_wire_type::varint);
    varint(static_cast<std::uint64_t>(value));
  }

  void time(std::uint32_t field, Time value) {
    static_assert(std::endian::native == std::endian::little);
    key(field, protozero::pbf_wire_type::length_delimited);
    varint(14);
    key(1, protozero::pbf_wire_type::fixed64);
    fixed(value.seconds());
    key(2, protozero::pbf_wire_type::fixed32);
    fixed(value.nanos());
  }

  void text_map(std::uint32_t field, const TextMap& map) {
    for (const auto& entry : map) {
      message(field, [&] {
        text(1, entry.first);
        text(2, entry.second);
      });
    }
  }

  /// Wraps what `write_fields` writes, and returns it.
  template <class Function>
  std::string_view message(std::uint32_t field, Function write_fields) {
    key(field, protozero::pbf_wire_type::length_delimited);
    char* length = end_++;
    write_fields();
    const auto size = static_cast<std::size_t>(end_ - length - 1);
    // One byte was left for the length, which is enough for most.
    const std::size_t length_bytes = protozero::length_of_varint(size);
    if (length_bytes > 1) {
      reserve(length_bytes - 1);
      std::memmove(length + length_bytes, length + 1, size);
    }
    protozero::add_varint_to_buffer(length, size);
    return {length + length_bytes, size};
  }

  /// A field of `size` bytes for the caller to fill.
  std::span<char> blank(std::uint32_t field, std::size_t size) {
    key(field, protozero::pbf_wire_type::length_delimited);
    varint(size);
    return {reserve(size), size};
  }

  std::string_view finish() {
    reserve(0);
    return {start_, end_};
  }

 private:
  char* reserve(std::size_t size) {
    if (size + static_cast<std::size_t>(end_ - start_) > max_event_bytes) refuse_oversized_event();
    return std::exchange(end_, end_ + size);
  }

  static void copy(std::string_view from, char* to) {
    if (!from.empty()) std::memcpy(to, from.data(), from.size());
  }

  void key(std::uint32_t field, protozero::pbf_wire_type type) {
    varint(protozero::tag_and_type(field, type));
  }

  void varint(std::uint64_t value) { end_ += protozero::add_varint_to_buffer(end_, value); }

  template <class Number>
  void fixed(Number value) {
    std::memcpy(end_, &value, sizeof value);
    end_ += sizeof value;
  }

  char* start_;
  char* end_;
};

}  // namespace busway
