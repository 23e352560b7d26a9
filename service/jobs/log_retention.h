#pragma once

#include "service/jobs/job.h"
#include "service/log/tenant_logs.h"

namespace busway::service {

inline constexpr const char* retention_job = "retention";

/// Removes the delivery records and the progress of a deleted subscription.
using EraseSubscriptionData = std::function<void(const Tenant&, const std::string& subscription)>;

/// The job that keeps a log within its limits on age and size. It waits for the relay, but for no
/// subscription: an event that one is still owed moves to the overflow first.
std::shared_ptr<Job> make_retention(const JobContext& context, const Tenant& tenant,
                                    TenantLogs& logs, const ServiceOptions& options,
                                    EraseSubscriptionData erase_subscription_data);

}  // namespace busway::service
