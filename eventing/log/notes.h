#pragma once

#include <string>
#include <string_view>

#include "eventing/store/entry.h"

// What the service writes into an event's Metadata on the way in, and reads on the way out.
namespace busway::eventing {

/// Keeps a CloudEvent's own id, where it is stored under another.
inline constexpr std::string_view own_id_note = "ce:id";

/// The event in the JSON format of CloudEvents, under its own `id` if it came as one.
std::string as_cloudevent(const Entry& entry);

inline constexpr std::string_view trace_key = "traceparent";
bool is_traceparent(std::string_view text);

}  // namespace busway::eventing
