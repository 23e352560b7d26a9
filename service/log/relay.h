#pragma once

#include "service/jobs/job.h"

namespace busway::service {

inline constexpr const char* relay_job = "relay";

/// The job that passes a log's live events on to the bus, in order and at least once.
std::shared_ptr<Job> make_relay(const JobContext& place, const Tenant& tenant);

}  // namespace busway::service
