#pragma once

#include <chrono>
#include <condition_variable>
#include <memory>
#include <optional>

#include "base/mutex.h"
#include "bus/delivery/failure.h"
#include "bus/delivery/subscriber.h"
#include "bus/routing/spinning_pool.h"
#include "bus/routing/trigger_index.h"

namespace busway {

/// Calls the trigger's sink on this thread, and returns its failure if it throws.
std::optional<Failure> call_sink(ActiveTrigger& trigger, const Event& event);
/// The same, and keeps ActiveTrigger::slow_calls up to date.
std::optional<Failure> call_sink_and_time_it(ActiveTrigger& trigger, const Event& event);

/// The outcome of one call of a sink, which another thread makes. Thread-safe.
class SinkCall {
 public:
  explicit SinkCall(std::shared_ptr<ActiveTrigger> trigger) : trigger_(std::move(trigger)) {}

  /// Returns false if the call has timed out already, and must not be made.
  bool begin();
  void finish(std::optional<Failure> failure);
  [[nodiscard]] bool is_done() const { return state_ == State::done; }
  /// Returns the call's failure, or nothing if it succeeded. The timeout counts from construction.
  std::optional<Failure> await(std::chrono::milliseconds timeout);

 private:
  enum class State : std::uint8_t { waiting, running, done, timed_out };

  const std::shared_ptr<ActiveTrigger> trigger_;
  const Clock::time_point created_ = Clock::now();
  Mutex mutex_;
  std::condition_variable finished_;
  /// Changes only under the lock.
  std::atomic<State> state_ = State::waiting;
  std::optional<Failure> failure_ GUARDED_BY(mutex_);
};

/// One event on its way to one sink.
struct SinkDelivery {
  std::shared_ptr<ActiveTrigger> trigger;
  std::shared_ptr<const Event> event;
  /// A sink that publishes counts as a handler of this subscriber, which may be null.
  std::shared_ptr<const Subscriber> subscriber;
  /// The attempt that is under way, if one is.
  std::shared_ptr<SinkCall> call{};
};

/// Calls sinks with a timeout, retries them, and stores their dead letters. Thread-safe. The
/// destructor waits for the calls that are still running.
class SinkCaller {
 public:
  static constexpr std::size_t max_calls_at_once = 256;

  SinkCaller(Bus& bus, const BrokerOptions& options) : bus_(bus), options_(options) {}

  /// Starts an attempt on another thread.
  void start(SinkDelivery& delivery);
  /// Returns true once the sink has accepted the event, and false once the event is a dead letter.
  /// Throws Error if it is neither. With a `stop` that can fire, it waits for space for a dead
  /// letter until then.
  bool complete(SinkDelivery& delivery, const RetryPolicy& retry, const std::stop_token& stop);
  /// Makes a dead letter without waiting for space, or logs that the event is lost.
  void give_up(const SinkDelivery& delivery, std::string_view reason);

 private:
  [[nodiscard]] DeadLetter dead_letter_for(const SinkDelivery& delivery,
                                           std::string_view reason) const;

  Bus& bus_;
  const BrokerOptions& options_;
  SpinWait quick_sinks_;
  SpinningPool pool_{max_calls_at_once};
};

}  // namespace busway
