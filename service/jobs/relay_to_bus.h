#pragma once

#include "service/common/counters.h"
#include "service/jobs/job.h"

namespace busway::service {

inline constexpr const char* relay_job = "relay";

/// The job that publishes a log's events on the bus, in order and at least once. It skips durable
/// events, and those that were captured from the bus.
std::shared_ptr<Job> make_relay(const JobContext& context, const Tenant& tenant, Bus& bus,
                                Counters& counters);

}  // namespace busway::service
