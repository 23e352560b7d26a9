#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <thread>

#include <busway/subscription.h>

#include "base/clock.h"
#include "base/mutex.h"
#include "bus/delivery/metrics.h"
#include "bus/delivery/subscriber_config.h"
#include "bus/delivery/worker_pool.h"

namespace busway {

/// One member of a consumer group: its threads, and its life from subscribing to the end. A binding
/// supplies `feed`, which moves events into the group's dispatcher and acknowledges them.
///
/// While a member handles its group's events alone and in order, its one worker also calls `feed`,
/// so an event never waits for a second thread to wake. Otherwise a feeder thread calls it.
class Subscriber : public std::enable_shared_from_this<Subscriber> {
 public:
  Subscriber(const Subscriber&) = delete;
  Subscriber& operator=(const Subscriber&) = delete;
  virtual ~Subscriber();

  /// Throws Error when a thread cannot be started. The subscriber has then ended.
  void start();

  /// Finishes what was accepted until the deadline, and then ends. Returns how many events are
  /// left.
  std::uint64_t unsubscribe(Deadline deadline);
  /// Starts no further event.
  void halt();
  /// After `halt`: gives the subscriber time to return its unfinished events, and counts them.
  std::uint64_t await_end(Deadline deadline);
  /// After `halt`: waits for the threads, unless they are waiting for this one.
  void join();

  [[nodiscard]] bool halted() const { return workers_.halted(); }
  [[nodiscard]] bool ended() const { return ended_; }
  [[nodiscard]] const SubscriberConfig& config() const { return config_; }
  /// True when the calling handler belongs to the same group, which then cannot catch up before
  /// that handler has returned.
  [[nodiscard]] bool shares_group_with_caller() const;
  [[nodiscard]] SubscriberStats stats();
  /// As `stats`, but it is cheap, and the backlog may be an estimate.
  [[nodiscard]] GroupMetrics metrics();
  void count_blocked(std::chrono::nanoseconds time) { blocked_nanos_ += time.count(); }
  [[nodiscard]] WorkerPool& workers() { return workers_; }

  /// Waits until the group has settled what this bus has accepted so far. `with_other_buses` also
  /// waits for what others have stored, and for parked events. False at the deadline.
  virtual bool wait_caught_up(Deadline deadline, bool with_other_buses) = 0;
  /// Makes a `feed` that is waiting return.
  virtual void wake() = 0;

  /// The dispatcher says whether this member handles every event alone and in order.
  void set_sequential(bool sequential);
  [[nodiscard]] bool is_sequential() const { return is_sequential_; }
  [[nodiscard]] bool worker_feeds() const { return worker_feeds_ && !halted(); }
  /// Whether `feed` must return without waiting, because its thread has other work.
  [[nodiscard]] bool must_not_wait() const {
    return feeding_ended_ || (worker_feeds_ && (workers_.has_queued() || halted()));
  }

 protected:
  /// `drops_in_feed` says that `feed` is where a full queue drops events, so it must go on while a
  /// handler runs.
  Subscriber(SubscriberConfig config, DeadLetterQueue& dead_letter_queue, bool drops_in_feed);

  /// When a subscriber that has halted stops waiting for unfinished work.
  [[nodiscard]] Deadline give_up_at() const { return give_up_at_; }

 private:
  /// One round of moving events. It may wait until `wake`. One thread at a time calls it.
  virtual void feed() = 0;
  /// The last step, when no handler runs any more: settles or returns every event that it holds.
  virtual void leave() = 0;
  /// The first step of unsubscribing, before the halt.
  virtual void finish_accepted(Deadline deadline) = 0;
  /// Accepted events that no handler has finished. After `leave`, the number is final.
  virtual std::uint64_t unfinished() = 0;
  /// Fills in what only the binding knows.
  virtual void report(SubscriberStats& stats) = 0;
  /// A cheap form of `report`. Returns false if this member does not know the group's backlog.
  virtual bool estimate(SubscriberStats& /*stats*/) { return false; }

  void work();
  void run_feeder(const std::stop_token& stop);
  void end();
  /// Whether a caller need wait no longer. A member may end only after the handlers of its whole
  /// group have returned, so one of those handlers waits just for this member's own.
  [[nodiscard]] bool has_ended_for_caller() const {
    return shares_group_with_caller() ? handlers_returned_ : ended_;
  }

  SubscriberConfig config_;
  const bool drops_;
  std::atomic<std::int64_t> blocked_nanos_ = 0;
  std::atomic<Deadline> give_up_at_ = no_deadline;

  /// Held by the thread that is in `feed`.
  std::mutex feed_mutex_;
  std::atomic<bool> is_sequential_ = false;
  std::atomic<bool> worker_feeds_ = false;
  std::atomic<bool> feeding_ended_ = false;

  Mutex mutex_;
  std::condition_variable_any changed_;
  std::atomic<bool> handlers_returned_ = false;
  std::atomic<bool> ended_ = false;
  WorkerPool workers_;
  std::jthread feeder_;
  std::jthread thread_ GUARDED_BY(mutex_);
};

}  // namespace busway
