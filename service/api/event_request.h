#pragma once

#include <string_view>
#include <vector>

#include <busway/cloudevents.h>

#include "service/core.h"

namespace busway::service {

inline constexpr std::size_t max_events_per_request = 200'000;

/// The events of a POST /v1/events. Throws Error on the first that is invalid or not the caller's
/// to publish, naming its position.
std::vector<NewEntry> read_request(Core& core, const Caller& caller,
                                   const cloudevents::Headers& headers, std::string_view body);

}  // namespace busway::service
