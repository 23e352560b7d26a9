#pragma once

#include <map>
#include <string>

#include "service/config/config_cache.h"
#include "service/log/intake.h"

namespace busway::service {

/// Logs events that were published directly on the bus, if a subscription or one of the options'
/// patterns matches them. An event that cannot be logged becomes a dead letter of the bus.
/// Thread-safe.
class CaptureHandler {
 public:
  CaptureHandler(Bus& bus, ConfigCache& config, TenantLogs& logs, EventIntake& intake,
                 Counters& counters, const ServiceOptions& options)
      : bus_(bus),
        config_(config),
        logs_(logs),
        intake_(intake),
        counters_(counters),
        options_(options) {}

  /// The events are all of one tenant. If this throws, the bus delivers the events again, and those
  /// that were logged already count as duplicates.
  void operator()(std::span<const Event> events, const Delivery& delivery);

 private:
  class Batch;

  /// A run of failed appends to one tenant's log, while the rest of the store was working.
  struct Outage {
    int failures = 0;
    Clock::time_point last_failure;
    std::string reason;
  };

  Bus& bus_;
  ConfigCache& config_;
  TenantLogs& logs_;
  EventIntake& intake_;
  Counters& counters_;
  const ServiceOptions& options_;

  Mutex mutex_;
  /// By tenant ID.
  std::map<std::string, Outage> outages_ GUARDED_BY(mutex_);
  /// Until then, the dead-letter queue is taken to be full.
  std::atomic<Deadline> discard_unknown_until_{};
};

}  // namespace busway::service
