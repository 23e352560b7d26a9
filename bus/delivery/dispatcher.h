#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <limits>
#include <optional>
#include <span>
#include <stop_token>
#include <vector>

#include "base/thread_pool.h"
#include "bus/delivery/batch.h"
#include "bus/delivery/handler_runner.h"
#include "bus/delivery/repeat_window.h"

namespace busway {

class Subscriber;

/// Takes batches from a binding, picks the events that the handlers should see, and runs them: on
/// the caller's thread, or on workers by key. One thread dispatches; any may ask or halt.
class Dispatcher {
 public:
  /// With `detach`, handlers run on a worker even when there is only one.
  Dispatcher(Subscriber& owner, DeadLetterQueue& dead_letter_queue, bool detach);

  /// Runs the unsettled events in [first, last). With workers it returns at once, and the owner is
  /// woken when the batch is no longer running.
  void dispatch(Batch& batch, std::size_t first = 0,
                std::size_t last = std::numeric_limits<std::size_t>::max());

  /// How many events to have in hand, to keep busy for `horizon` without hoarding.
  [[nodiscard]] std::size_t prefetch_target(std::chrono::nanoseconds horizon) const;

  /// Starts no further event, and fires the handlers' stop token.
  void halt() { stop_.request_stop(); }
  [[nodiscard]] bool halted() const { return stop_.stop_requested(); }
  [[nodiscard]] std::stop_token stop_token() const { return stop_.get_token(); }

  [[nodiscard]] bool has_workers() const { return has_workers_; }
  /// Whether a handler may be running.
  [[nodiscard]] bool busy() const { return open_jobs_ > 0; }
  /// Waits for the workers and ends them.
  void finish() { workers_.clear(); }

  [[nodiscard]] HandlerRunner& runner() { return runner_; }
  void count_dropped(std::uint64_t events) { dropped_ += events; }
  void report(SubscriberStats& stats) const;

 private:
  using Indices = std::vector<std::uint32_t>;
  struct Worker {
    std::atomic<std::size_t> queued = 0;
    ThreadPool worker{1, "busway-worker"};
  };

  void select(Batch& batch, std::size_t first, std::size_t last);
  void spread(Batch& batch);
  std::size_t worker_for(const Event& event);
  void open_job(Batch& batch);
  void run_job(Batch& batch, const Indices& indices, std::atomic<std::uint64_t>& handled);
  bool run_together(Batch& batch, const Indices& indices);
  void close_job(Batch& batch);

  Subscriber& owner_;
  const SubscriberConfig& config_;
  const bool has_workers_;
  std::stop_source stop_;
  HandlerRunner runner_;
  std::optional<RepeatWindow> repeats_;
  Indices selected_;
  std::atomic<std::uint64_t> allowance_;
  std::atomic<int> open_jobs_ = 0;
  std::atomic<std::int64_t> nanos_per_event_ = 0;
  std::atomic<std::uint64_t> dropped_ = 0;

  // One counter a thread, so that counting an event needs no locked instruction.
  struct alignas(64) Counter {
    std::atomic<std::uint64_t> value = 0;
  };
  std::vector<Counter> handled_;
  std::deque<Worker> workers_;
};

}  // namespace busway
