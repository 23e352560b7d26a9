#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace busway::service {

/// What this node has done since it started.
struct Counters {
  using Count = std::atomic<std::uint64_t>;

  /// By Receipt::Status.
  std::array<Count, 3> received{};
  Count unregistered_versions = 0;
  Count captured = 0;
  Count relayed = 0;
  Count delivered = 0;
  /// By the DeliveryState that a delivery went to.
  std::array<Count, 3> shelved{};
  Count attempts = 0;
  Count attempt_micros = 0;
  /// By the first digit of the status.
  std::array<Count, 6> responses{};
};

}  // namespace busway::service
