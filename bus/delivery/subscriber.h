#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <thread>

#include <busway/subscription.h>

#include "base/clock.h"
#include "bus/delivery/dispatcher.h"
#include "bus/delivery/subscriber_config.h"

namespace busway {

/// One member of a name: its thread, and its life from subscribing to the end. A binding supplies
/// the part that moves events to the dispatcher and settles them.
class Subscriber : public std::enable_shared_from_this<Subscriber> {
 public:
  Subscriber(const Subscriber&) = delete;
  Subscriber& operator=(const Subscriber&) = delete;
  virtual ~Subscriber();

  /// Throws Error when the thread cannot be started. The subscriber has then ended.
  void start();

  /// Finishes what was accepted until the deadline, and then ends. Returns how many events are
  /// left.
  std::uint64_t unsubscribe(Deadline deadline);
  /// Starts no further event.
  void halt();
  /// After `halt`: gives the subscriber time to hand back what it holds, and returns how much.
  std::uint64_t await_end(Deadline deadline);
  /// After `halt`: waits for the thread, unless that thread is waiting for this one.
  void join();

  [[nodiscard]] bool halted() const { return dispatcher_.halted(); }
  [[nodiscard]] bool ended() const { return ended_; }
  [[nodiscard]] const SubscriberConfig& config() const { return config_; }
  /// Then the name cannot catch up before the calling handler has returned.
  [[nodiscard]] bool shares_group_with_caller() const;
  [[nodiscard]] SubscriberStats stats();
  void count_blocked(std::chrono::nanoseconds time) { blocked_nanos_ += time.count(); }

  /// Waits until the name has settled what this bus has accepted so far, or `with_other_buses`,
  /// all that is stored. False when the deadline came first.
  virtual bool wait_caught_up(Deadline deadline, bool with_other_buses) = 0;
  /// Makes `run` look at its state again.
  virtual void wake() = 0;

 protected:
  /// `queues_itself` is false when the queue is filled by `run`, which must then go on while
  /// handlers are busy in order to drop anything.
  Subscriber(SubscriberConfig config, DeadLetterQueue& dead_letter_queue, bool queues_itself);

  [[nodiscard]] Dispatcher& dispatcher() { return dispatcher_; }

 private:
  void end();

  /// The thread's work: feeds the dispatcher until that halts.
  virtual void run() = 0;
  /// Then, when no handler runs any more: settles or hands back what is in hand.
  virtual void leave() = 0;
  /// The first step of unsubscribing, before the halt.
  virtual void finish_accepted(Deadline deadline) = 0;
  /// Accepted events that no handler has finished: those so far, or after `leave`, for good.
  virtual std::uint64_t unfinished() = 0;
  /// Fills in what only the binding knows.
  virtual void report(SubscriberStats& stats) = 0;

  SubscriberConfig config_;
  Dispatcher dispatcher_;
  std::atomic<std::int64_t> blocked_nanos_ = 0;
  std::mutex mutex_;
  std::condition_variable ended_signal_;
  std::atomic<bool> ended_ = false;
  std::jthread thread_;
};

}  // namespace busway
