#pragma once

#include <cstring>
#include <span>
#include <string_view>

#include <busway/event.h>

#include "base/bytes.h"
#include "base/fail.h"
#include "bus/event/wire_key.h"

namespace busway {

[[noreturn, gnu::cold, gnu::noinline]] inline void refuse_oversized_event() {
  fail(ErrorCode::too_large, "the event is larger than the limit of 1,000 KiB encoded");
}

/// Writes at most ten bytes, and returns the end of them.
[[gnu::always_inline]] inline char* write_varint(char* out, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7U) [[unlikely]]
    *out++ = static_cast<char>(value | 0x80U);
  *out++ = static_cast<char>(value);
  return out;
}

/// Writes Protocol Buffers fields straight into the memory of one event. wire_key.h says why
/// libprotobuf is not used.
///
/// Keep a writer in a local variable and pass it by value, so that it stays in registers. If it
/// were in memory, every store through a char* could alias it and force a reload.
class WireWriter {
 public:
  /// Numbers are written without a bounds check, so the memory needs this much space past the
  /// limit.
  static constexpr std::size_t slack_bytes = 1024;

  /// `memory` must have max_event_bytes + slack_bytes bytes.
  explicit WireWriter(char* memory) : end_(memory), limit_(memory + max_event_bytes) {}

  [[gnu::always_inline]] std::string_view text(std::uint32_t field, std::string_view value) {
    char* start = add_unfilled(field, value.size());
    copy_bytes(value, start);
    return {start, value.size()};
  }

  [[gnu::always_inline]] void integer(std::uint32_t field, std::int64_t value) {
    varint(integer_key(field));
    varint(static_cast<std::uint64_t>(value));
  }

  [[gnu::always_inline]] void fixed64(std::uint32_t field, std::int64_t value) {
    varint(wire_key(field, fixed64_type));
    fixed(value);
  }

  [[gnu::always_inline]] void time(std::uint32_t field, Time value) {
    varint(text_key(field));
    varint(time_bytes);
    fixed64(1, value.seconds());
    varint(nanos_key);
    fixed(value.nanos());
  }

  [[gnu::always_inline]] void text_map(std::uint32_t field, const TextMap& map) {
    for (const auto& [name, value] : map) {
      char* entry = open_message(field);
      text(1, name);
      text(2, value);
      close_message(entry);
    }
  }

  /// Starts a nested message. Pass the result to close_message, which returns the message's bytes.
  [[gnu::always_inline]] char* open_message(std::uint32_t field) {
    varint(text_key(field));
    // Most sizes fit in one byte. close_message moves the message if its size needs more.
    return ++end_;
  }
  [[gnu::always_inline]] std::string_view close_message(char* start) {
    const auto size = static_cast<std::size_t>(end_ - start);
    if (size >= 1U << 7U) {
      const std::size_t more = size < 1U << 14U ? 1 : 2;
      reserve(more);
      std::memmove(start + more, start, size);
    }
    return {write_varint(start - 1, size), size};
  }

  /// Adds a field of `size` bytes for the caller to fill.
  [[gnu::always_inline]] char* add_unfilled(std::uint32_t field, std::size_t size) {
    varint(text_key(field));
    varint(size);
    return reserve(size);
  }

  [[gnu::always_inline]] std::string_view finish() {
    reserve(0);
    return {limit_ - max_event_bytes, end_};
  }

 private:
  [[gnu::always_inline]] char* reserve(std::size_t size) {
    if (static_cast<std::ptrdiff_t>(size) > limit_ - end_) refuse_oversized_event();
    end_ += size;
    return end_ - size;
  }

  [[gnu::always_inline]] void varint(std::uint64_t value) { end_ = write_varint(end_, value); }

  template <class Number>
  [[gnu::always_inline]] void fixed(Number value) {
    std::memcpy(end_, &value, sizeof value);
    end_ += sizeof value;
  }

  char* end_;
  char* limit_;
};

}  // namespace busway
