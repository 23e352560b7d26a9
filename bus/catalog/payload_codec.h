#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include <busway/catalog.h>
#include <busway/event.h>

#include "bus/event/wire_writer.h"

namespace busway {

/// Everything that can be done with one built-in payload. `value` points at its struct. Every
/// function throws Error.
struct PayloadCodec {
  std::size_t index;
  const PayloadSpec* spec;
  /// Null unless exactly one channel carries it.
  const ChannelSpec* channel;

  /// Applies the catalog's rules. A refusal names `channel`, the field and the rule.
  void (*check)(std::string_view channel, const void* value);
  /// Reads and checks as a publisher must. Returns a struct that this thread's next call reuses,
  /// and leaves the members that it does not know in `unknown`, as a JSON object or nothing.
  const void* (*check_json)(std::string_view channel, std::string_view text, std::string& unknown);
  /// Reads as a subscriber does, tolerating unknown members and values.
  void (*from_json)(std::string_view text, void* value);
  void (*to_json)(std::string& out, const void* value);
  /// False when the payload declares no key.
  bool (*append_natural_key)(std::string& out, const Event& event);

  // Only the typed payloads have these.
  WireWriter (*to_wire)(WireWriter writer, const void* value);
  void (*from_wire)(std::string_view bytes, void* value);
  void (*wire_to_json)(std::string& out, std::string_view bytes);
};

namespace detail {
extern const std::span<const PayloadCodec> payload_codecs;
}

/// By a payload's catalog_index.
inline const PayloadCodec& payload_codec(std::size_t index) {
  return detail::payload_codecs[index];
}
const PayloadCodec& payload_codec(const PayloadSpec& spec);

struct CheckedPayload {
  const PayloadCodec* codec;
  const void* value;
  std::string_view unknown_json;
};

/// Checks JSON against a built-in channel. The result lasts until this thread's next call.
CheckedPayload check_payload_json(const ChannelSpec& channel, std::string_view text);

}  // namespace busway
