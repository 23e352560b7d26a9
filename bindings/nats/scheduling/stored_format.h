#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <busway/event.h>

#include "base/storage_codec.h"
#include "bindings/nats/namespace/layout.h"
#include "bus/delivery/due_time.h"
#include "jetstream/api.h"

// A scheduled event is one message. Its data is a line that says when it is due, and then the
// encoded event. A header repeats the line, so that the schedule can be read without the events.
// docs/scheduled-events.md specifies the format.
namespace busway::nats {

inline constexpr const char* due_header = "Busway-Due";

/// Copies of an event share a subject, which is how a cancellation finds them.
std::string scheduled_subject(const Layout& layout, std::string_view id, std::string_view tenant);

std::string format_due_line(const DueTime& due);
/// Empty when the line is malformed or has an unknown format.
std::optional<DueTime> parse_due_line(std::string_view line);

/// Throws MissingKey.
std::string encode_scheduled_event(std::string_view subject, std::string_view due_line,
                                   const Event& event, const StorageCodec& codec);

struct ScheduledEvent {
  WallTime due;
  Event event;
};

/// Throws Error when the message is malformed or has an unknown format.
ScheduledEvent decode_scheduled_event(const jetstream::StoredMessage& message,
                                      const StorageCodec& codec);

}  // namespace busway::nats
