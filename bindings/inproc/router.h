#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>

#include "bindings/inproc/movable_dead_letters.h"
#include "bindings/inproc/routing_table.h"
#include "bindings/inproc/spin_lock.h"
#include "bindings/inproc/wake_chain.h"
#include "bus/delivery/admission.h"

namespace busway::inproc {

/// Puts each published event into the queue of every consumer group that takes it. One lock guards
/// all the queues, which gives events a total order and costs a publish one atomic instruction.
///
/// While events keep going to the same groups, they form a *burst*: space for them is checked in
/// advance, and a publish only appends once, however many groups there are. Whoever else takes the
/// lock first moves the burst into the groups' queues, so nobody can tell the difference.
class Router {
 public:
  /// The lock as everyone but a bursting publisher takes it.
  class BurstEndingLock {
   public:
    explicit BurstEndingLock(Router& router) : router_(router) {}

    void lock() {
      router_.lock_.lock();
      router_.end_burst();
    }
    void unlock() { router_.lock_.unlock(); }

   private:
    Router& router_;
  };
  using Lock = std::unique_lock<BurstEndingLock>;

  explicit Router(std::shared_ptr<const BusOptions> options);

  /// Queues the event for every matching group, or for none. Throws Error.
  [[gnu::always_inline]] void publish(const Event& event, const std::stop_token& stop) {
    if (event.protobuf().size() > EventQueue::max_copied_bytes) {
      const Segment shared = Segment::alone(event.protobuf());
      route(lock(), event, &shared, stop);
      return;
    }
    std::unique_lock spin(lock_);
    if (burst_events_ > 0 && burst_bytes_ > 0 && table_.find(event.type()) == bursting_) {
      add_to_burst(event);
      return;
    }
    spin.release();
    route(Lock(mutex_, std::adopt_lock), event, nullptr, stop);
  }
  /// Queues the event for one group, full or not. Throws Error when it does not take the channel.
  void redrive(const Event& event, const std::string& name);
  void admit(Admission admission);
  /// Throws `not_found` when the group has no member.
  std::shared_ptr<ConsumerGroup> group(std::string_view name);
  std::vector<std::pair<std::string, std::shared_ptr<ConsumerGroup>>> groups();

  [[nodiscard]] Lock lock() { return Lock(mutex_); }
  [[nodiscard]] MovableDeadLetters& dead_letters() { return dead_letters_; }
  [[nodiscard]] DeadLetterQueue& dead_letter_queue() { return dead_letter_queue_; }

  // The rest need the lock.

  /// The member's group, which is created if it does not exist.
  std::shared_ptr<ConsumerGroup> group_for(const SubscriberConfig& member);
  /// Call after the group's members have changed. It removes a group that has none.
  void update_group(const std::string& name, ConsumerGroup& group);
  /// Frees the space of a segment whose events are settled.
  void release(ConsumerGroup& group, Segment& segment);

  /// A member that the wake chain chose has woken, and now wakes the next ones. It releases the
  /// lock meanwhile.
  void continue_waking(Lock& lock);

  /// For those who wait until members have settled events.
  void wait_for_progress(Lock& lock, Deadline deadline);
  void announce_progress();

 private:
  /// `shared` holds an event that is too large to copy for each group.
  void route(Lock lock, const Event& event, const Segment* shared, const std::stop_token& stop);
  void queue_for_each_group(const FanOut& fan_out, const Event& event, const Segment* shared);
  bool begin_burst(FanOut& fan_out);
  [[gnu::always_inline]] void add_to_burst(const Event& event) {
    bursting_->burst.push(event.protobuf());
    --burst_events_;
    burst_bytes_ -= std::ssize(event.protobuf()) + std::ptrdiff_t{sizeof(Segment::Size)};
  }
  void end_burst() noexcept;
  [[nodiscard]] bool closed() const { return !admits_caller(admission_, *options_); }
  void wait_for_space(Lock& lock, const Event& event, const std::stop_token& stop);
  void draw_on_reserve(const Event& event);
  void unlock_and_wake(Lock& lock);

  const std::shared_ptr<const BusOptions> options_;
  MovableDeadLetters dead_letters_;
  DeadLetterQueue dead_letter_queue_{dead_letters_, options_};
  BlockPool pool_;
  BurstEndingLock mutex_{*this};

  // The lock guards everything below. The lock analysis cannot follow one that has two ways in.
  alignas(64) SpinLock lock_;
  Admission admission_ = Admission::everyone;
  FanOut* bursting_ = nullptr;
  /// What the burst may still take before a queue could be full.
  std::ptrdiff_t burst_events_ = 0;
  std::ptrdiff_t burst_bytes_ = 0;
  /// Where the latest events went, and how many those are. It is only compared.
  const FanOut* streak_of_ = nullptr;
  std::size_t streak_ = 0;
  RoutingTable table_{pool_};
  WakeChain wake_chain_;
  int progress_waiters_ = 0;
  std::condition_variable_any space_;
  std::condition_variable_any progress_;
};

}  // namespace busway::inproc
