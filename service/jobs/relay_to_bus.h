#pragma once

#include <atomic>

#include "service/common/counters.h"
#include "service/jobs/job.h"
#include "service/log/bus_backpressure.h"

namespace busway::service {

inline constexpr const char* relay_job = "relay";

/// What the relays of one node share.
struct RelayContext {
  Bus& bus;
  BusBackpressure& backpressure;
  Counters& counters;
  /// Relays that have caught up take turns, and this is the last turn that is taken.
  std::atomic<Deadline> last_turn{};
};

/// The job that publishes a log's events on the bus, in order and at least once. It skips durable
/// events, and those that were captured from the bus.
///
/// While the bus is blocked, the events wait in the log. When the log needs their space, they
/// become dead letters of the bus, or are skipped if no consumer group would be owed them.
std::shared_ptr<Job> make_relay(const JobContext& context, const Tenant& tenant,
                                RelayContext& relays);

}  // namespace busway::service
