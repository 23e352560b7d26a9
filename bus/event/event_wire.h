#pragma once

// Forwards to the headers that have replaced this one.
#include "bus/encoding/encode.h"
#include "bus/event/event_access.h"

namespace busway {

struct EventWire : EventAccess {
  static Event encode(const Envelope& envelope, const Payload& payload, Destination destination) {
    return encode_event(envelope, payload, destination);
  }
  static Event own(const Event& borrowed) { return borrowed; }
};

}  // namespace busway
