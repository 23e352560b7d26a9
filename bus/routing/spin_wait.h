#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>

#include "base/clock.h"

namespace busway {

/// Waits by spinning, for a condition that usually comes true sooner than a thread could sleep and
/// wake. After each spin that fails, it skips about twice as many waits before it spins again.
/// Thread-safe.
class SpinWait {
 public:
  /// Returns false if the condition did not come true in time, or if this wait was skipped.
  template <class Condition>
  bool until(Condition holds) {
    if (const int left = skips_left_.load(std::memory_order_relaxed); left > 0) {
      skips_left_.store(left - 1, std::memory_order_relaxed);
      return false;
    }
    for (const Deadline deadline = Clock::now() + longest; !holds();) {
      if (Clock::now() < deadline) continue;
      skips_left_ = skips_ = std::min(2 * skips_ + 1, most_skips);
      return false;
    }
    skips_.store(0, std::memory_order_relaxed);
    return true;
  }

 private:
  static constexpr std::chrono::microseconds longest{60};
  static constexpr int most_skips = 63;

  std::atomic<int> skips_ = 0;
  std::atomic<int> skips_left_ = 0;
};

}  // namespace busway
