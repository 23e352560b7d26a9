#pragma once

#include <array>
#include <optional>
#include <string>

#include "service/log/event_log.h"

namespace busway::service {

/// Keeps one subscription from taking the space for the delivery records of the others. The last
/// quarter of the tenant's limit is reserved for its subscriptions in equal parts. One thread at a
/// time may use it.
class DeliveryRecordQuota {
 public:
  DeliveryRecordQuota(EventLog& event_log, std::string subscription)
      : event_log_(event_log), subscription_(std::move(subscription)) {}

  /// Whether one more record may be stored. If so, it is counted. `log` holds the tenant's totals,
  /// which are updated too. Throws Error.
  bool try_add(DeliveryState state, std::uint64_t size, std::size_t subscriptions, LogStats& log);
  /// Makes the next call measure the records again.
  void forget() { usage_ = {}; }

 private:
  struct Usage {
    std::uint64_t records = 0;
    std::uint64_t bytes = 0;
  };

  Usage& usage_of(DeliveryState state, const LogStats& log);

  EventLog& event_log_;
  const std::string subscription_;
  /// By DeliveryState. Each is measured only when it is needed.
  std::array<std::optional<Usage>, all_delivery_states.size()> usage_;
  Deadline forget_at_;
};

}  // namespace busway::service
