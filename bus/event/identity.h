#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <busway/event.h>

// A CloudEvent is identified by its source and id, and any other event by its ID alone. Where a
// single ID must identify both kinds, as in the service's log, a CloudEvent gets a derived ID.
namespace busway {

/// The Metadata key that keeps the id of a CloudEvent that has a derived ID.
inline constexpr std::string_view own_id_note = "ce:id";

/// Gives a CloudEvent its derived ID, which then points into `storage`, and makes it an ordinary
/// envelope. Any other envelope is left as it is.
void adopt_unique_id(Envelope& envelope, std::string& storage);

/// The same for a whole event, which is encoded as the log holds it. It grows by less than
/// max_id_bytes. Throws Error when that makes it too large.
Event with_unique_id(const Event& event);

/// The CloudEvent id that the envelope's ID was derived from, if it was.
std::optional<std::string> own_id_of(const Envelope& envelope);

}  // namespace busway
