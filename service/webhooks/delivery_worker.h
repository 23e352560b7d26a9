#pragma once

#include "service/common/counters.h"
#include "service/jobs/job.h"
#include "service/webhooks/pull_router.h"
#include "service/webhooks/sender.h"

namespace busway::service {

/// The job that delivers to one subscription. It reads the overflow and the log in order. A success
/// only advances its progress. Any other result is stored as a delivery record before the progress
/// advances.
std::shared_ptr<Job> make_delivery_worker(const JobContext& context, const Tenant& tenant,
                                          const std::string& subscription, Sender& sender,
                                          PullRouter& pulls, Counters& counters,
                                          const ServiceOptions& options);

}  // namespace busway::service
