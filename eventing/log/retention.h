#pragma once

#include "eventing/crew/job.h"

namespace busway::eventing {

inline constexpr const char* retention_job = "retention";

/// The job that keeps a log within its age and its limits. It trims nothing that a job has yet to
/// settle: it sets the tenant's horizon, and waits for them to make dead letters of what is before.
std::shared_ptr<Job> make_retention(const Workplace& place, const Tenant& tenant);

}  // namespace busway::eventing
