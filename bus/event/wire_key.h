#pragma once

#include <bit>
#include <cstdint>

// Events are written and read in the Protocol Buffers encoding by WireWriter and WireReader, and
// tests compare the results with libprotobuf's.
//
// Why not libprotobuf, which stored records use: for an event, it takes 4 times as long to write
// and 14 times as long to read.
namespace busway {

static_assert(std::endian::native == std::endian::little,
              "fixed-size fields are copied as they are");

enum WireType : std::uint8_t {
  varint_type = 0,
  fixed64_type = 1,
  bytes_type = 2,
  fixed32_type = 5
};

/// The key that precedes a field's value. The Protocol Buffers documents call it the tag.
constexpr std::uint32_t wire_key(std::uint32_t field, WireType type) { return field << 3U | type; }
constexpr std::uint32_t text_key(std::uint32_t field) { return wire_key(field, bytes_type); }
constexpr std::uint32_t integer_key(std::uint32_t field) { return wire_key(field, varint_type); }

// The size of a busway.v1.Time that has both of its fields, and their keys.
inline constexpr std::uint32_t time_bytes = 14;
inline constexpr std::uint32_t seconds_key = wire_key(1, fixed64_type);
inline constexpr std::uint32_t nanos_key = wire_key(2, fixed32_type);

}  // namespace busway
