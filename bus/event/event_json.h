#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include <busway/event.h>

#include "bus/event/event_wire.h"

namespace busway {

/// How a reader makes its event.
struct Reading {
  /// May fill in what the text leaves empty.
  std::function<void(Envelope&)> complete{};
  Destination destination = Destination::anywhere;

  [[nodiscard]] Event encode(Envelope& envelope, const Payload& payload) const {
    if (complete) complete(envelope);
    return EventWire::encode(envelope, payload, destination);
  }
};

/// Reads a JSON envelope. The result is borrowed, as that of EventWire::encode is.
Event read_json_envelope(std::string_view text, const Reading& reading = {});

/// Appends the JSON envelope. A `seq` of 0 is left out.
void append_json_envelope(std::string& out, const Event& event, std::uint64_t seq = 0);

void append_payload_json(std::string& out, const Event& event);

}  // namespace busway
