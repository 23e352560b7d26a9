#pragma once

#include <string_view>
#include <vector>

#include <busway/cloudevents.h>

#include "service/config/authorization.h"
#include "service/log/intake.h"

namespace busway::service {

inline constexpr std::size_t max_events_per_request = 200'000;

/// Parses the body of a POST /v1/events. Throws Error, naming the event's position, on the first
/// event that is invalid or that the caller may not publish.
std::vector<NewEntry> read_request(EventIntake& intake, const Caller& caller,
                                   const cloudevents::Headers& headers, std::string_view body);

}  // namespace busway::service
