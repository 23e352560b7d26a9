#pragma once

#include <array>
#include <chrono>
#include <cstdint>

#include "base/clock.h"

namespace busway::service {

/// Spaces out one subscription's attempts. It keeps to the subscription's own limit, and learns the
/// receiver's limit from the responses that ask it to slow down. One thread at a time may use it.
class Pacer {
 public:
  /// No attempt may start earlier.
  [[nodiscard]] Deadline next_start() const { return std::max(next_start_, paused_until_); }

  /// `max_per_second` is 0 if the subscription has no limit of its own.
  void note_start(Deadline now, std::uint32_t max_per_second);
  void note_success(Deadline now);
  /// Records a 429 or a Retry-After. `retry_after` is 0 without that header.
  void note_slow_down(Deadline started, Deadline now, std::chrono::milliseconds retry_after);

 private:
  struct Count {
    std::int64_t tenth = 0;
    std::uint32_t successes = 0;
  };

  [[nodiscard]] double successes_in_last_second(Deadline now) const;

  Deadline next_start_;
  Deadline paused_until_;
  Deadline slowed_at_;
  /// The attempts a second that the receiver is thought to take, or 0 if it has shown no limit.
  double rate_ = 0;
  /// By how much `rate_` grows in a second after a pause, as a fraction of itself.
  double growth_ = 0;
  bool has_succeeded_since_pause_ = true;
  std::chrono::milliseconds pause_{};
  /// For each of the latest tenths of a second.
  std::array<Count, 10> recent_{};
};

}  // namespace busway::service
