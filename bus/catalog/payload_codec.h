#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include <busway/catalog.h>
#include <busway/event.h>

#include "bus/event/wire_writer.h"

namespace busway {

/// The functions that check, read and write one built-in payload. `value` points at the payload's
/// struct. They report failures by throwing Error.
struct PayloadCodec {
  std::size_t index;
  const PayloadSpec* spec;
  /// The channel that carries this payload, or null if several do.
  const ChannelSpec* channel;

  /// Applies the catalog's rules. The error names `channel`, the field and the rule.
  void (*check)(std::string_view channel, const void* value);
  /// Reads JSON for a publisher, applying every rule. Returns a struct that this thread's next call
  /// reuses. Unknown members are put into `unknown` as a JSON object; it is empty if there are
  /// none.
  const void* (*check_json)(std::string_view channel, std::string_view text, std::string& unknown);
  /// Reads JSON for a subscriber, tolerating unknown members and values.
  void (*from_json)(std::string_view text, void* value);
  void (*to_json)(std::string& out, const void* value);
  /// Returns false if the payload declares no natural key.
  bool (*append_natural_key)(std::string& out, const Event& event);

  // These are null except for the typed payloads, which travel as Protocol Buffers.
  WireWriter (*to_wire)(WireWriter writer, const void* value);
  void (*from_wire)(std::string_view bytes, void* value);
  void (*wire_to_json)(std::string& out, std::string_view bytes);
};

namespace detail {
extern const std::span<const PayloadCodec> payload_codecs;
}

/// `index` is the payload's catalog_index.
inline const PayloadCodec& payload_codec(std::size_t index) {
  return detail::payload_codecs[index];
}
const PayloadCodec& payload_codec(const PayloadSpec& spec);

struct CheckedPayload {
  const PayloadCodec* codec;
  const void* value;
  std::string_view unknown_json;
};

/// Checks JSON against the rules of a built-in channel. The result is valid until this thread's
/// next call.
CheckedPayload check_payload_json(const ChannelSpec& channel, std::string_view text);

}  // namespace busway
