#pragma once

#include <condition_variable>
#include <list>
#include <memory>
#include <utility>
#include <vector>

#include "bindings/inproc/router.h"
#include "bus/delivery/subscriber.h"

namespace busway::inproc {

/// Moves events from a lane to its handlers, a run at a time.
class Member final : public Subscriber {
 public:
  Member(SubscriberConfig config, std::shared_ptr<Router> router);

  /// Joins its name. Throws Error when it disagrees with the members there.
  void attach();

  bool wait_caught_up(Deadline deadline, bool with_other_buses) override;
  void wake() override;

  /// As `wake`, for a caller that has held the hub's lock since the reason arose.
  void notify() { wake_.notify_one(); }
  /// Needs the hub's lock. False when it is awake or chosen already.
  bool choose_to_wake() { return asleep_ && !std::exchange(chosen_to_wake_, true); }
  void count_dropped() { dispatcher().count_dropped(1); }

 private:
  struct Work {
    /// Fills the batch from the segments.
    void begin();

    std::vector<Segment> segments;
    Batch batch;
    /// False while the batch is being filled, outside the lock.
    std::atomic<bool> begun = false;
  };

  void run() override;
  void leave() override;
  void finish_accepted(Deadline deadline) override;
  std::uint64_t unfinished() override;
  void report(SubscriberStats& stats) override;

  // These need the hub's lock, and a lane.
  [[nodiscard]] bool is_standby() const;
  [[nodiscard]] std::size_t room_for_work();
  bool should_let_queue_fill(std::size_t room);
  void let_queue_fill(Router::Lock& lock);
  Work& take_work(std::size_t max_events);
  void sleep(Router::Lock& lock);
  void retire_finished_work();
  void retire(std::list<Work>::iterator work);
  [[nodiscard]] std::size_t unsettled_in_hand() const;
  [[nodiscard]] Clock::time_point oldest_of_name() const;

  void keep_as_dead_letters(std::vector<Event> orphans);

  const std::shared_ptr<Router> router_;
  std::condition_variable_any wake_;
  /// Null once the member has left.
  MemberQueue* lane_ = nullptr;
  bool asleep_ = false;
  bool chosen_to_wake_ = false;
  bool leaving_ = false;
  bool left_for_good_ = false;
  std::list<Work> in_hand_;
  std::list<Work> spare_;
  std::size_t events_in_hand_ = 0;
  std::size_t taken_since_pause_ = 0;
  std::chrono::nanoseconds pause_{};
  std::uint64_t orphaned_ = 0;
};

}  // namespace busway::inproc
