#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace busway::service {

/// What this node has done since it started, for the metrics.
struct Counters {
  using Count = std::atomic<std::uint64_t>;

  /// Events given to the intake, indexed by Receipt::Status.
  std::array<Count, 3> received{};
  Count unregistered_versions = 0;
  Count captured = 0;
  Count capture_discarded = 0;
  Count relayed = 0;
  Count relay_skipped = 0;
  Count delivered = 0;
  /// Deliveries that did not succeed, indexed by the DeliveryState that they were stored in.
  std::array<Count, 3> failed_by_state{};
  Count attempts = 0;
  Count attempt_micros = 0;
  /// HTTP responses, indexed by the first digit of the status.
  std::array<Count, 6> responses{};
};

}  // namespace busway::service
