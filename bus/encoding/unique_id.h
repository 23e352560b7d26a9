#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <busway/event.h>

// A CloudEvent is identified by its source and id, and any other event by its ID alone. Where a
// single ID must identify both kinds, as in the service's log, a CloudEvent gets a derived ID.
namespace busway {

/// The metadata key that keeps the original id of a CloudEvent that was given a derived ID.
inline constexpr std::string_view original_id_key = "ce:id";

/// Gives a CloudEvent its derived ID and makes it an ordinary envelope. The ID then points into
/// `storage`. Any other envelope is left unchanged.
void adopt_unique_id(Envelope& envelope, std::string& storage);

/// Like adopt_unique_id for a whole event, which is encoded for the log. The event grows by less
/// than max_id_bytes. Throws Error if that makes it too large.
Event with_unique_id(const Event& event);

/// Returns the CloudEvent id from which the envelope's ID was derived, if there is one.
std::optional<std::string> original_id_of(const Envelope& envelope);

}  // namespace busway
