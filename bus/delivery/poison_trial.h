#pragma once

#include <atomic>
#include <utility>

#include "base/clock.h"

namespace busway {

/// An event that is suspected of killing its process is tried alone in that process. Otherwise its
/// crash would also count against another subscriber's suspect. This object holds that turn.
class PoisonTrial {
 public:
  /// An event becomes a dead letter when the process has died in this many of its own attempts.
  static constexpr int most_strikes = 2;

  PoisonTrial() = default;
  PoisonTrial(const PoisonTrial&) = delete;
  PoisonTrial& operator=(const PoisonTrial&) = delete;
  ~PoisonTrial() { end(); }

  /// Returns false if the caller must ask again later. The wait is bounded, since handlers may wait
  /// for each other.
  bool try_begin() {
    if (!is_waiting_) waits_until_ = deadline_after(std::chrono::minutes(1));
    has_turn_ = has_turn_ || !under_way.exchange(true);
    is_waiting_ = !has_turn_ && Clock::now() < waits_until_;
    return !is_waiting_;
  }

  void end() {
    if (std::exchange(has_turn_, false)) under_way = false;
  }

 private:
  static inline std::atomic<bool> under_way = false;
  bool has_turn_ = false;
  bool is_waiting_ = false;
  Deadline waits_until_;
};

}  // namespace busway
