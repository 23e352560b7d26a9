#pragma once

#include "service/jobs/job.h"

namespace busway::service {

inline constexpr const char* retention_job = "retention";

/// The job that keeps a log within its age and its limits. It trims nothing that a job has yet to
/// settle: it sets the tenant's horizon, and waits for them to make dead letters of what is before.
std::shared_ptr<Job> make_retention(const JobContext& place, const Tenant& tenant);

}  // namespace busway::service
