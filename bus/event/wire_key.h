#pragma once

#include <bit>
#include <cstdint>

// The Protocol Buffers encoding is read and written here without generated classes, which cost
// several times all the rest of an in-process delivery. Tests hold it to libprotobuf's results.
namespace busway {

static_assert(std::endian::native == std::endian::little,
              "fixed-size fields are copied as they are");

enum WireType : std::uint8_t {
  varint_type = 0,
  fixed64_type = 1,
  bytes_type = 2,
  fixed32_type = 5
};

/// What precedes a field's value.
constexpr std::uint32_t wire_key(std::uint32_t field, WireType type) { return field << 3U | type; }
constexpr std::uint32_t text_key(std::uint32_t field) { return wire_key(field, bytes_type); }
constexpr std::uint32_t integer_key(std::uint32_t field) { return wire_key(field, varint_type); }

// busway.v1.Time, and its size with both fields written.
inline constexpr std::uint32_t time_bytes = 14;
inline constexpr std::uint32_t seconds_key = wire_key(1, fixed64_type);
inline constexpr std::uint32_t nanos_key = wire_key(2, fixed32_type);

}  // namespace busway
