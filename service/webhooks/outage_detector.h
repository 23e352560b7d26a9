#pragma once

#include <chrono>

#include "service/store/codec.h"
#include "service/webhooks/sender.h"

namespace busway::service {

/// Whether a failed attempt says more about the endpoint than about the event.
bool concerns_endpoint(const AttemptResult& outcome);

/// Decides when a run of an endpoint's failures is an outage, and when to probe during one. One
/// thread at a time may use it.
class OutageDetector {
 public:
  OutageDetector(stored::EndpointHealth health, std::chrono::milliseconds longest_wait)
      : health_(std::move(health)), longest_wait_(longest_wait) {}

  [[nodiscard]] bool is_failing() const { return health_.failing_since() != 0; }
  /// During an outage, no attempt may start earlier.
  [[nodiscard]] Deadline next_probe() const { return next_probe_; }
  /// When the last attempt of the outage failed, or 0.
  [[nodiscard]] Millis last_failure() const { return last_failure_; }
  /// What must be stored to go on after a restart.
  [[nodiscard]] const stored::EndpointHealth& health() const { return health_; }

  void note_start();
  void note_success();
  /// Records a failure that concerns the endpoint. `is_dead` is whether it makes a dead letter,
  /// unless there is an outage.
  void note_failure(const stored::Delivery& delivery, bool is_dead, Deadline now);
  /// Removes the first `count` of `health().to_requeue()`.
  void note_requeued(int count) { health_.mutable_to_requeue()->DeleteSubrange(0, count); }
  /// Allows a probe at once, and starts the backoff again.
  void reset_backoff();

 private:
  static constexpr std::chrono::milliseconds first_wait{100};

  void extend_run(const stored::Delivery& delivery, bool is_dead);

  stored::EndpointHealth health_;
  std::chrono::milliseconds longest_wait_;
  std::chrono::milliseconds wait_ = first_wait;
  Deadline next_probe_;
  Millis last_failure_ = 0;
};

}  // namespace busway::service
