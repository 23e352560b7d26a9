#pragma once

#include <condition_variable>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include <busway/bus.h>

#include "bindings/inproc/event_queue.h"
#include "bindings/inproc/memory_dead_letters.h"
#include "bindings/inproc/spin_lock.h"
#include "bus/delivery/admission.h"
#include "bus/delivery/subscriber.h"
#include "bus/event/channel_map.h"

namespace busway::inproc {

class Member;
struct ConsumerGroup;

/// The queue of the members of one name that list the same channels.
struct MemberQueue {
  MemberQueue(ConsumerGroup& owner, std::vector<std::string> patterns, BlockPool& pool);

  /// Takes the largest bounds that a member asks for, and drops only when all do.
  void follow_members();
  [[nodiscard]] bool full() const { return events >= max_events || bytes >= max_bytes; }

  EventQueue queue;
  /// Queued, or in a member's hands.
  std::size_t events = 0;
  std::size_t bytes = 0;
  std::size_t max_events = 0;
  std::size_t max_bytes = 0;
  /// What handlers have added while it was full.
  std::size_t reserve_used = 0;
  std::vector<std::shared_ptr<Member>> sleepers;
  bool drops = false;
  bool publishers_wait = false;
  /// False while its last member finishes.
  bool open = true;
  ConsumerGroup& name;
  std::vector<std::string> channels;
  std::vector<Member*> members;
};

struct ConsumerGroup {
  std::string tenant;
  bool exclusive = false;
  std::list<MemberQueue> lanes;
  /// Oldest first. On an exclusive name, the first is the one that works.
  std::vector<Member*> members;
};

/// The lanes of one name that take a channel. An event goes to one of them.
using QueueChoice = std::vector<MemberQueue*>;

/// Where the events of a channel go. Channels that go to the same lanes have the same one.
struct FanOut {
  FanOut(std::vector<QueueChoice> names, BlockPool& pool);

  /// Its events since the burst began, written once for all the lanes.
  EventQueue burst;
  std::vector<QueueChoice> routes;
  /// Whether each of its lanes gets every event.
  bool is_fixed;
};

/// What the publishers and members of one in-process bus share. One lock guards it all, which
/// gives events a total order and costs a publish one atomic instruction.
///
/// While events keep going to the same audience, they form a *burst*: room for them is checked in
/// advance, and a publish only appends, however many lanes there are. Whoever else takes the lock
/// first hands the burst to its lanes, so nobody can tell the difference.
class Router {
 public:
  class Mutex {
   public:
    explicit Mutex(Router& router) : router_(router) {}

    void lock() {
      router_.lock_.lock();
      router_.end_burst();
    }
    void unlock() { router_.lock_.unlock(); }

   private:
    Router& router_;
  };
  using Lock = std::unique_lock<Mutex>;

  explicit Router(std::shared_ptr<const BusOptions> options);

  /// Queues the event for every matching name, or for none. Throws Error.
  [[gnu::always_inline]] void publish(const Event& event, const std::stop_token& stop) {
    if (event.protobuf().size() > EventQueue::max_copied_bytes) {
      const Segment shared = Segment::alone(event.protobuf());
      route(lock(), event, &shared, stop);
      return;
    }
    std::unique_lock brief(lock_);
    if (burst_events_ > 0 && burst_bytes_ > 0 && &fan_out_of(event.type()) == bursting_) {
      add_to_burst(event);
      return;
    }
    brief.release();
    route(Lock(mutex_, std::adopt_lock), event, nullptr, stop);
  }
  /// Queues the event for one name, full or not. Throws Error when it does not take the channel.
  void redrive(const Event& event, const std::string& name);
  void admit(Admission admission);

  [[nodiscard]] Lock lock() { return Lock(mutex_); }
  [[nodiscard]] DeadLetterQueue& dead_letter_queue() { return dead_letter_queue_; }

  // The rest need the lock.

  MemberQueue& join(Member& member);
  /// Routes no more events to the lane.
  void shut(MemberQueue& lane);
  /// Returns the events that no member is left to take.
  std::vector<Event> leave(Member& member, MemberQueue& lane);
  /// Takes a handled segment off the lane's account.
  void release(MemberQueue& lane, Segment& segment);

  /// A member that was chosen to wake has woken, and now wakes the next. It releases the lock
  /// meanwhile.
  void pass_on_waking(Lock& lock);

  /// For those who wait until members have settled events.
  void wait_for_progress(Lock& lock, Deadline deadline);
  void announce_progress();

 private:
  [[gnu::always_inline]] FanOut& fan_out_of(std::string_view channel) {
    if (only_fan_out_ != nullptr) return *only_fan_out_;
    return last_channel_ != nullptr && same_bytes(last_channel_->first, channel)
               ? *last_channel_->second
               : look_up_fan_out(channel);
  }
  FanOut& look_up_fan_out(std::string_view channel);
  const std::vector<QueueChoice>& routes_for(std::string_view channel) {
    return fan_out_of(channel).routes;
  }

  /// `shared` holds an event that is too large to copy for each lane.
  void route(Lock lock, const Event& event, const Segment* shared, const std::stop_token& stop);
  void queue_in_each_lane(const FanOut& fan_out, const Event& event, const Segment* shared);
  bool begin_burst(FanOut& fan_out);
  [[gnu::always_inline]] void add_to_burst(const Event& event) {
    bursting_->burst.push(event.protobuf());
    --burst_events_;
    burst_bytes_ -= std::ssize(event.protobuf()) + std::ptrdiff_t{sizeof(Segment::Size)};
  }
  void end_burst() noexcept;
  void choose_sleeper(MemberQueue& lane);
  void forget_routes();
  [[nodiscard]] bool closed() const { return !admits_caller(admission_, *options_); }
  void make_room(Lock& lock, const Event& event, const std::stop_token& stop);
  void draw_on_reserve(const Event& event);
  void unlock_and_wake(Lock& lock);

  const std::shared_ptr<const BusOptions> options_;
  MemoryDeadLetters dead_letters_;
  DeadLetterQueue dead_letter_queue_{dead_letters_, options_};

  Mutex mutex_{*this};

  alignas(64) SpinLock lock_;
  Admission admission_ = Admission::everyone;
  FanOut* bursting_ = nullptr;
  /// What the burst may still take before a lane could be full, or a sleeper is due to wake.
  std::ptrdiff_t burst_events_ = 0;
  std::ptrdiff_t burst_bytes_ = 0;
  /// Set while every lane takes every channel.
  FanOut* only_fan_out_ = nullptr;
  const ChannelMap<FanOut*>::value_type* last_channel_ = nullptr;
  /// The audience of the latest events, and how many those are.
  const FanOut* streak_of_ = nullptr;
  std::size_t streak_ = 0;
  ChannelMap<FanOut*> channels_;
  std::map<std::vector<QueueChoice>, FanOut> fan_outs_;
  int progress_waiters_ = 0;
  /// Sleepers that have events, and how many have been notified and are not yet awake.
  std::deque<std::shared_ptr<Member>> to_wake_;
  std::size_t waking_ = 0;
  BlockPool pool_;
  std::map<std::string, ConsumerGroup> groups_;
  std::condition_variable_any room_;
  std::condition_variable_any progress_;
};

}  // namespace busway::inproc
