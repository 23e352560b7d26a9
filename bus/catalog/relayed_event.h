#pragma once

#include <string_view>

#include <busway/catalog.h>
#include <busway/error.h>

#include "bus/event/event_wire.h"

// Events that the service has logged, on their way to the bus.
namespace busway {

/// The subscriber that a dead letter names when the bus refused to publish a logged event.
inline constexpr std::string_view relay_name = "busway-relay";

/// The event as the relay publishes it. It is marked, so that it is not captured into the log
/// again.
inline Event as_relayed(const Event& logged) {
  const ChannelSpec* channel = find_channel(logged.type());
  const bool is_typed = channel != nullptr && channel->transport == Transport::typed;
  return EventWire::marked_as_logged(is_typed ? with_envelope(logged, logged.envelope())
                                              : EventWire::borrow(logged));
}

/// Whether the error is about the event itself, so that trying again would not help.
inline bool is_refusal_of_event(const Error& error) {
  return error.code() == ErrorCode::invalid || error.code() == ErrorCode::too_large ||
         error.code() == ErrorCode::durable_channel;
}

}  // namespace busway
