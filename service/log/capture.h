#pragma once

#include <thread>

#include "service/config/subscription_filter.h"
#include "service/log/capture_from_bus.h"
#include "service/log/capture_group.h"

namespace busway::service {

/// Keeps the consumer group that captures on the channels that the configuration needs. There is no
/// such group while it needs none. Thread-safe.
class Capture {
 public:
  /// `admin` is null for a bus in process. Returns once the needed channels are being captured.
  /// Throws Error.
  Capture(Bus& bus, Admin* admin, Store& store, ConfigCache& config, CaptureHandler& handler,
          const ServiceOptions& options);

  /// Returns once the filter's channels are being captured. Call it after storing the filter.
  /// Throws Error.
  void include(const Filter& filter);
  /// Stops capturing on this node, and gives it time to log the events that it has received.
  void stop(std::chrono::milliseconds timeout);

 private:
  void run(const std::stop_token& stop);

  ConfigCache& config_;
  const ServiceOptions& options_;
  Mutex mutex_;
  const std::unique_ptr<CaptureGroup> group_;
  bool is_stopped_ GUARDED_BY(mutex_) = false;
  std::jthread thread_;
};

}  // namespace busway::service
