#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include <busway/subscription.h>

#include "base/mutex.h"
#include "bus/delivery/assignment.h"
#include "bus/delivery/completion_state.h"
#include "bus/delivery/dead_letter_queue.h"
#include "bus/delivery/durations.h"
#include "bus/delivery/repeat_window.h"
#include "bus/delivery/subscriber_config.h"
#include "bus/delivery/tracing.h"

namespace busway {

/// Calls one member's handlers for the events of an assignment, and decides what each failure leads
/// to: a retry, or a dead letter. Thread-safe.
class HandlerRunner {
 public:
  /// One for each worker, so that counting an event needs no locked instruction.
  struct alignas(64) WorkerCounts {
    std::atomic<std::uint64_t> handled = 0;
    CallSampler sampler;
  };

  HandlerRunner(const SubscriberConfig& config, DeadLetterQueue& dead_letter_queue,
                std::stop_token stop);

  /// An asynchronous handler has returned, or has thrown, and its outcome is still to be passed to
  /// `conclude`.
  struct OpenCall {
    std::shared_ptr<Completion::State> state;
    Completion::State::Outcome thrown{};
    std::shared_ptr<OpenHooks> hooks{};
    Clock::time_point started = Clock::now();
  };

  /// Starts at most `limit` of the events.
  std::optional<OpenCall> run(Assignment& assignment, std::size_t limit, WorkerCounts& counts);
  /// Call it when the outcome of an asynchronous handler is known.
  void end_call(const OpenCall& call, const Completion::State::Outcome& failure);
  /// Records the outcome of an attempt. False when the event is not settled.
  bool conclude(Assignment& assignment, std::size_t index,
                const Completion::State::Outcome& failure, WorkerCounts& counts);

  /// Stores a dead letter, and waits for as long as the store cannot take it. False when the stop
  /// token fired first.
  bool dead_letter(DeadLetter letter);

  void count_dropped(std::uint64_t events) { dropped_ += events; }
  [[nodiscard]] std::uint64_t dropped() const { return dropped_; }
  void set_last_error(std::string message);
  /// Fills in `retried`, `dead`, `dropped` and `last_error`.
  void report(SubscriberStats& stats) const;
  [[nodiscard]] DurationCounts handler_time() const { return handler_time_.counts(); }

 private:
  /// Calls a handler that is not asynchronous. `call_observed` also calls the hook, and records the
  /// time for so many calls.
  static void call(const Handler& handler, std::span<const Event> events, const Delivery& delivery);
  void call_observed(const Handler& handler, std::span<const Event> events,
                     const Delivery& delivery, std::uint32_t calls);
  void call_asynchronous(const Handler& handler, const Event& event, const Delivery& delivery,
                         std::optional<OpenCall>& open);
  [[nodiscard]] const Handler& handler_for(const Event& event) const;
  [[nodiscard]] bool may_start(const Assignment& assignment) const;
  [[nodiscard]] bool wait_for_permit(const Assignment& assignment) const;
  /// False when the batch handler threw. That uses up no event's attempts.
  bool run_together(Assignment& assignment, std::size_t limit, WorkerCounts& counts);
  /// After a batch handler has thrown. False when the events are to be tried one at a time now.
  bool conclude_together(Assignment& assignment, std::span<const std::size_t> indexes,
                         const Failure& failure, WorkerCounts& counts);
  /// One attempt, or the dead letter that was ordered. False when the event is not settled.
  bool run_one(Assignment& assignment, std::size_t index, Delivery& delivery, WorkerCounts& counts,
               std::optional<OpenCall>& open);
  /// Whether the event is dropped as a repeat, in which case it is settled.
  bool drops_repeat(Assignment& assignment, std::size_t index);
  /// Settles the event as a dead letter. False when the stop token fired first.
  bool give_up(Assignment& assignment, std::size_t index, const FailureHistory& history);

  const SubscriberConfig& config_;
  DeadLetterQueue& dead_letter_queue_;
  const std::stop_token stop_;
  const bool has_hook_;
  std::optional<RepeatWindow> repeats_;
  DurationHistogram handler_time_;
  std::atomic<std::uint64_t> retried_ = 0;
  std::atomic<std::uint64_t> dead_ = 0;
  std::atomic<std::uint64_t> dropped_ = 0;
  mutable Mutex mutex_;
  std::string last_error_ GUARDED_BY(mutex_);
};

}  // namespace busway
