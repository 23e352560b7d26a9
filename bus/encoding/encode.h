#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <busway/event.h>

// Making events without allocating. A *borrowed* event points into memory that it does not own.
// Copying one gives an event that owns its bytes; moving one does not.
namespace busway {

inline constexpr std::size_t max_id_bytes = 200;

/// Where an event is going, which decides some of the rules that apply to it.
enum class Destination : std::uint8_t {
  bus,  ///< The durable channels are refused.
  anywhere,
  log,  ///< The JSON of a typed payload is checked, and then kept as it was written.
};

/// Checks every rule, fills in the defaults and encodes the event. The result borrows memory that
/// this thread's next call reuses. Throws Error.
Event encode_event(const Envelope& envelope, const Payload& payload, Destination destination);

/// Returns an event that borrows `wire`, an encoded `busway.v1.Event`. Throws Error if the bytes
/// are malformed, but checks none of the rules.
Event view_event(std::string_view wire);

inline Event owned_copy(const Event& borrowed) { return borrowed; }

/// Returns a new event that has this envelope and the payload of `event`. Throws Error.
Event with_envelope(const Event& event, const Envelope& envelope,
                    Destination destination = Destination::anywhere);

}  // namespace busway
