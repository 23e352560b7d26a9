#pragma once

#include <cstdint>
#include <memory>

#include <busway/options.h>

#include "cli/common/bus_or_service.h"
#include "cli/common/stop_signals.h"

namespace busway::cli {

/// Where `sub` reads events from: a bus or a service's log.
class EventSource {
 public:
  virtual ~EventSource() = default;

  /// Writes events to standard output as JSON Lines, until `stop_after` of them are written or a
  /// signal arrives. Returns how many it wrote.
  virtual std::uint64_t print_events(const StopSignals& signals) = 0;
};

/// `join` allows it to take events from a consumer group that has running members. Throws
/// UsageError on options that the target does not support.
std::unique_ptr<EventSource> open_event_source(const Target& target, SubscribeOptions options,
                                               bool join);

}  // namespace busway::cli
