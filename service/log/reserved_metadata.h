#pragma once

#include <string_view>

// What the service writes into an event's Metadata on the way in, and reads on the way out.
namespace busway::service {

inline constexpr std::string_view trace_key = "traceparent";
bool is_traceparent(std::string_view text);

}  // namespace busway::service
