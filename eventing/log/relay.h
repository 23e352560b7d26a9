#pragma once

#include "eventing/crew/job.h"

namespace busway::eventing {

inline constexpr const char* relay_job = "relay";

/// The job that passes a log's live events on to the bus, in order and at least once.
std::shared_ptr<Job> make_relay(const Workplace& place, const Tenant& tenant);

}  // namespace busway::eventing
