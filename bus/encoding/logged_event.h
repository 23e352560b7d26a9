#pragma once

#include <string_view>

#include <busway/error.h>
#include <busway/event.h>

// Events that travel between the service's event log and the bus.
namespace busway {

/// The subscriber that a dead letter names when the bus refused to publish a logged event.
inline constexpr std::string_view relay_name = "busway-relay";

/// Returns the event as the relay publishes it: with a mark that keeps the service from capturing
/// it into the log a second time.
Event as_relayed(const Event& logged);

/// Whether the event has the mark that as_relayed adds.
bool is_logged(const Event& event);

/// Whether the payload is a built-in one in its binary form. The log may hold it as JSON instead.
bool has_typed_payload(const Event& event);

/// Whether the error is about the event itself, so that trying again would not help.
inline bool is_refusal_of_event(const Error& error) {
  return error.code() == ErrorCode::invalid || error.code() == ErrorCode::too_large ||
         error.code() == ErrorCode::durable_channel;
}

}  // namespace busway
