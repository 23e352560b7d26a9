#pragma once

#include <vector>

#include <busway/event.h>

#include "bench/service_runs.h"

namespace busway::bench {

/// Events of the tenant `default`. Their IDs are UUIDv7s, unless random ones are asked for.
std::vector<Event> events_for(const Posting& posting);

}  // namespace busway::bench
