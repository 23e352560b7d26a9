#pragma once

#include <vector>

#include <busway/event.h>

#include "bench/service_runs.h"

namespace busway::bench {

/// Of the tenant `default`, with UUIDv7s for IDs unless they are to be random.
std::vector<Event> events_for(const Posting& posting);

}  // namespace busway::bench
