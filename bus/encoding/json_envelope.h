#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include <busway/dead_letter.h>
#include <busway/event.h>

#include "bus/encoding/encode.h"

namespace busway {

/// Tells a reader of JSON envelopes or CloudEvents how to make the event.
struct ReadOptions {
  /// If set, it is called before encoding, and may fill in fields that the text left empty.
  std::function<void(Envelope&)> complete{};
  Destination destination = Destination::anywhere;

  [[nodiscard]] Event encode(Envelope& envelope, const Payload& payload) const {
    if (complete) complete(envelope);
    return encode_event(envelope, payload, destination);
  }
};

/// Reads a JSON envelope. The result is borrowed, like that of encode_event. Throws Error.
Event read_json_envelope(std::string_view text, const ReadOptions& options = {});

/// Appends the JSON envelope. A `seq` of 0 is left out.
void append_json_envelope(std::string& out, const Event& event, std::uint64_t seq = 0);

void append_payload_json(std::string& out, const Event& event);

/// Returns one JSON object. With `with_content`, it includes the event as a JSON envelope, or an
/// unreadable message in base64.
std::string dead_letter_json(const DeadLetter& dead_letter, bool with_content = true);

}  // namespace busway
