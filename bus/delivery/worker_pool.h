#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <stop_token>
#include <thread>
#include <vector>

#include "bus/delivery/handler_runner.h"

namespace busway {

/// One member's queue of assignments, and the workers that run them. The member's own thread is the
/// first worker, and calls `run_next`. Thread-safe.
class WorkerPool final : public Executor {
 public:
  /// Each further worker calls `on_thread_start` first. Throws Error when one cannot be started.
  WorkerPool(const SubscriberConfig& config, DeadLetterQueue& dead_letter_queue,
             const std::function<void()>& on_thread_start);

  void start(std::shared_ptr<Assignment> assignment) override;

  /// Runs one assignment. When there is none, it waits until the deadline or `interrupt`.
  void run_next(Deadline deadline) { run_next(deadline, counts_[0], stop_.get_token()); }
  void interrupt();
  [[nodiscard]] bool has_queued() const { return queued_count_ > 0; }

  /// Returns every assignment as soon as possible: at once, or after the handler call that is under
  /// way. The caller must not hold the dispatcher's lock.
  void recall();
  /// Stops waiting for open completions. Their events go back unsettled.
  void cancel_completions();
  /// Whether any assignment has been started and not returned.
  [[nodiscard]] bool is_busy() const { return running_count_ > 0; }

  /// Starts no further event, and fires the handlers' stop token.
  void halt() { stop_.request_stop(); }
  [[nodiscard]] bool halted() const { return stop_.stop_requested(); }
  [[nodiscard]] std::stop_token stop_token() const { return stop_.get_token(); }
  /// After `halt`, on the member's own thread: waits for the other workers, and for open
  /// completions until the time that `give_up_at` holds.
  void finish(const std::atomic<Deadline>& give_up_at);

  [[nodiscard]] HandlerRunner& runner() { return runner_; }
  void report(SubscriberStats& stats) const;

 private:
  struct Job {
    std::shared_ptr<Assignment> assignment;
    /// How much of `stop_after` it has taken, and how much of it was unsettled then.
    std::size_t claimed = 0;
    std::size_t unsettled = 0;
    std::optional<HandlerRunner::OpenCall> open_call{};
    Completion::State::Outcome outcome{};
  };
  using Jobs = std::list<Job>;

  void run_next(Deadline deadline, HandlerRunner::WorkerCounts& counts,
                const std::stop_token& stop);
  void run(Jobs::iterator job, HandlerRunner::WorkerCounts& counts);
  void end(Jobs::iterator job);

  const SubscriberConfig& config_;
  std::stop_source stop_;
  HandlerRunner runner_;
  std::vector<HandlerRunner::WorkerCounts> counts_;

  mutable Mutex mutex_;
  std::condition_variable_any changed_;
  Jobs queued_ GUARDED_BY(mutex_);
  Jobs running_ GUARDED_BY(mutex_);
  /// Those of `running_` whose completion has been settled.
  std::deque<Jobs::iterator> completed_ GUARDED_BY(mutex_);
  /// What is left of `stop_after`, and how many dropped repeats have been given back to it.
  std::uint64_t allowance_ GUARDED_BY(mutex_);
  std::uint64_t refunded_drops_ GUARDED_BY(mutex_) = 0;
  std::size_t sleepers_ GUARDED_BY(mutex_) = 0;
  bool interrupted_ GUARDED_BY(mutex_) = false;
  std::atomic<std::size_t> queued_count_ = 0;
  std::atomic<std::size_t> running_count_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace busway
