#pragma once

#include "service/jobs/job.h"
#include "service/webhooks/sender.h"

namespace busway::service {

/// The job that delivers to one subscription. It reads the log in order. A success only moves its
/// progress on; any other outcome is stored as a letter first.
std::shared_ptr<Job> make_delivery_worker(const JobContext& place, const Tenant& tenant,
                                          const std::string& subscription, Sender& sender);

}  // namespace busway::service
