#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace busway {

enum class FieldKind : std::uint8_t { text, integer, boolean, time, text_list, text_map, object };
enum class TextFormat : std::uint8_t { any_text, uuid, sha256, base64, code };

struct PayloadSpec;

/// One field of a built-in payload, with its rules.
struct FieldSpec {        // NOLINT(*.Padding)
  std::string_view name;  ///< The JSON key.
  std::uint32_t number;   ///< The Protocol Buffers field number.
  FieldKind kind;
  bool optional;
  TextFormat format;
  std::string_view one_of;   ///< The only values allowed, separated by spaces.
  std::string_view such_as;  ///< Example values, separated by spaces. Others are allowed too.
  std::optional<std::int64_t> min;
  std::optional<std::int64_t> max;
  std::size_t max_bytes;      ///< 0 if the field has no limit of its own.
  std::string_view same_as;   ///< A field that must hold the same text.
  bool key;                   ///< Part of the natural key.
  const PayloadSpec* object;  ///< The fields of a nested object.
  std::string_view meaning;
};

struct PayloadSpec {
  std::string_view name;
  bool closed;  ///< Unknown fields are refused at publish.
  std::span<const FieldSpec> fields;
  std::string_view meaning;
};

enum class Transport : std::uint8_t {
  typed,    ///< On the bus as a Protocol Buffers message.
  json,     ///< On the bus as JSON text.
  durable,  ///< Only through the service's intake.
};

struct ChannelSpec {
  std::string_view name;
  Transport transport;
  const PayloadSpec* payload;
  const PayloadSpec* other_payload;  ///< A second form that the payload may take, or null.
  std::string_view permission;       ///< The permission needed to receive its events.
  bool editors_only;                 ///< Only editors and higher roles have that permission.
  bool stable;
  std::string_view summary;
};

/// The built-in channels.
std::span<const ChannelSpec> catalog();

/// The built-in channel of exactly this name, or null.
const ChannelSpec* find_channel(std::string_view name);

}  // namespace busway
