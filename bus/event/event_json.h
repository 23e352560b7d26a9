#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include <busway/event.h>

namespace busway {

using CompleteEnvelope = std::function<void(Envelope&)>;

/// Reads a JSON envelope. The result is borrowed, as that of EventWire::encode is.
/// `complete` may fill in what the text leaves empty.
Event read_json_envelope(std::string_view text, const CompleteEnvelope& complete = {});

/// Appends the JSON envelope. A `seq` of 0 is left out.
void append_json_envelope(std::string& out, const Event& event, std::uint64_t seq = 0);

void append_payload_json(std::string& out, const Event& event);

}  // namespace busway
