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
#include <unordered_map>
#include <vector>

#include <busway/bus.h>

#include "base/text.h"
#include "bindings/inproc/brief_lock.h"
#include "bindings/inproc/event_queue.h"
#include "bus/admission.h"
#include "bus/delivery/memory_dead_letters.h"
#include "bus/delivery/subscriber.h"

namespace busway::inproc {

class Member;
struct Name;

/// The queue of the members of one name that list the same channels.
struct Lane {
  Lane(Name& owner, std::vector<std::string> patterns, BlockPool& pool);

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
  Name& name;
  std::vector<std::string> channels;
  std::vector<Member*> members;
};

struct Name {
  std::string tenant;
  bool exclusive = false;
  std::list<Lane> lanes;
  /// Oldest first. On an exclusive name, the first is the one that works.
  std::vector<Member*> members;
};

/// What the publishers and members of one in-process bus share. One lock guards it all, which
/// gives events a total order and costs a publish one atomic instruction.
class Hub {
 public:
  using Lock = std::unique_lock<BriefLock>;

  explicit Hub(std::shared_ptr<const BusOptions> options);

  /// Queues the event for every matching name, or for none. Throws Error.
  void publish(const Event& event, const std::stop_token& stop);
  /// Queues the event for one name, full or not. Throws Error when it does not take the channel.
  void redrive(const Event& event, const std::string& name);
  void admit(Admission admission);

  [[nodiscard]] Lock lock() { return Lock(lock_); }
  [[nodiscard]] Graveyard& graveyard() { return graveyard_; }

  // The rest need the lock.

  Lane& join(Member& member);
  /// Routes no more events to the lane.
  void shut(Lane& lane);
  /// Returns the events that no member is left to take.
  std::vector<Event> leave(Member& member, Lane& lane);
  /// Takes a handled segment off the lane's account.
  void release(Lane& lane, Segment& segment);

  /// A member that was chosen to wake has woken, and now wakes the next. It releases the lock
  /// meanwhile.
  void pass_on_waking(Lock& lock);

  /// For those who wait until members have settled events.
  void wait_for_progress(Lock& lock, Deadline deadline);
  void announce_progress();

 private:
  /// The lanes of one name that take a channel. An event goes to one of them.
  using Route = std::vector<Lane*>;

  const std::vector<Route>& routes_for(std::string_view channel) {
    return last_routes_ != nullptr && same_bytes(last_routes_->first, channel)
               ? last_routes_->second
               : look_up_routes(channel);
  }
  const std::vector<Route>& look_up_routes(std::string_view channel);
  void forget_routes();
  [[nodiscard]] bool closed() const { return !admits_caller(admission_, *options_); }
  void make_room(Lock& lock, const Event& event, const std::stop_token& stop);
  void draw_on_reserve(const Event& event);
  void unlock_and_wake(Lock& lock);

  const std::shared_ptr<const BusOptions> options_;
  MemoryDeadLetters dead_letters_;
  Graveyard graveyard_{dead_letters_, options_};

  alignas(64) BriefLock lock_;
  Admission admission_ = Admission::everyone;
  int progress_waiters_ = 0;
  using Routes = std::unordered_map<std::string, std::vector<Route>, TextHash, std::equal_to<>>;
  const Routes::value_type* last_routes_ = nullptr;
  Routes routes_;
  /// Sleepers that have events, and how many have been notified and are not yet awake.
  std::deque<std::shared_ptr<Member>> to_wake_;
  std::size_t waking_ = 0;
  BlockPool pool_;
  std::map<std::string, Name> names_;
  std::condition_variable_any room_;
  std::condition_variable_any progress_;
};

}  // namespace busway::inproc
