#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include <busway/subscription.h>

#include "bus/delivery/batch.h"
#include "bus/delivery/dead_letter_queue.h"
#include "bus/delivery/subscriber_config.h"

namespace busway {

/// Calls a subscriber's handlers, and decides what a failure leads to: another attempt, or a dead
/// letter. Thread-safe.
class HandlerRunner {
 public:
  enum class Outcome : std::uint8_t { handled, dead, left };

  HandlerRunner(const SubscriberConfig& config, DeadLetterQueue& dead_letter_queue,
                std::stop_token stop);

  /// Sees one event through. It is `left` only when the token fires or the batch is abandoned.
  Outcome run(const Batch& batch, const Event& event) {
    try {
      call(event, first_attempt_);
      return Outcome::handled;
    } catch (...) {
      return recover(batch, event);
    }
  }

  /// One try of a batch handler. A failure uses up no event's attempts.
  bool try_together(std::span<const Event> events);

  /// Stores a dead letter, waiting for as long as the store cannot take it. False when the token
  /// fired first.
  bool dead_letter(DeadLetter letter);

  void set_last_error(std::string message);
  /// Fills in `retried`, `dead` and `last_error`.
  void report(SubscriberStats& stats) const;

 private:
  void call(const Event& event, const Delivery& delivery) const {
    const Handler& handler =
        config_.handlers.size() == 1 ? config_.handlers[0] : handler_for(event);
    if (handler.one) {
      handler.one(event, delivery);
    } else {
      handler.many({&event, 1}, delivery);
    }
  }

  [[nodiscard]] const Handler& handler_for(const Event& event) const;
  /// Call while the first attempt's exception is being handled.
  Outcome recover(const Batch& batch, const Event& event);

  const SubscriberConfig& config_;
  DeadLetterQueue& dead_letter_queue_;
  const Delivery first_attempt_;
  std::atomic<std::uint64_t> retried_ = 0;
  std::atomic<std::uint64_t> dead_ = 0;
  mutable std::mutex mutex_;
  std::string last_error_;
};

}  // namespace busway
