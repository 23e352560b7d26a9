#pragma once

#include <optional>
#include <span>

#include "service/store/store.h"
#include "service/webhooks/outage_detector.h"
#include "service/webhooks/pacer.h"

namespace busway::service {

/// Decides when one subscription's next attempt may start, and what follows each attempt. One
/// thread at a time may use it.
class EndpointPolicy {
 public:
  /// The ladder must outlive it.
  EndpointPolicy(std::span<const std::chrono::milliseconds> retry_ladder,
                 stored::EndpointHealth health);

  /// No attempt may start earlier. It is no_deadline once the endpoint is gone.
  [[nodiscard]] Deadline next_start() const;
  /// Whether the endpoint has answered 410.
  [[nodiscard]] bool is_gone() const { return is_gone_; }
  [[nodiscard]] OutageDetector& outage() { return outage_; }

  void note_start(Deadline now, std::uint32_t max_per_second);
  /// Adds the attempt to the delivery's history, and schedules the next if there is one. Returns
  /// the state in which to store the delivery, or nothing if it is complete.
  std::optional<DeliveryState> note_outcome(stored::Delivery& delivery,
                                            const AttemptResult& outcome, Deadline now,
                                            Millis unix_now);
  /// Ends every wait, because the subscription was resumed or has another endpoint.
  void resume();

 private:
  std::span<const std::chrono::milliseconds> retry_ladder_;
  /// The longest wait between two probes, and before a retry that uses no step of the ladder.
  std::chrono::milliseconds longest_wait_;
  OutageDetector outage_;
  Pacer pacer_;
  bool is_gone_ = false;
  Millis last_success_ = 0;
};

}  // namespace busway::service
