#pragma once

#include "eventing/crew/job.h"
#include "eventing/webhooks/sender.h"

namespace busway::eventing {

/// The job that delivers to one subscription. It reads the log in order. A success only moves its
/// progress on; any other outcome is stored as a letter first.
std::shared_ptr<Job> make_courier(const Workplace& place, const Tenant& tenant,
                                  const std::string& subscription, Sender& sender);

}  // namespace busway::eventing
