#pragma once

#include <condition_variable>
#include <memory>
#include <utility>
#include <vector>

#include "bindings/inproc/router.h"
#include "bus/delivery/subscriber.h"

namespace busway::inproc {

/// A member of an in-process consumer group. While it is the group's leader, it moves events from
/// the group's queue to the dispatcher, and from the journal if the group has one.
class Member final : public Subscriber {
 public:
  /// `journal_has_all` says that the bus is in a folder, so no event comes through the queue.
  Member(SubscriberConfig config, std::shared_ptr<Router> router, bool journal_has_all);

  /// Joins its group, and the journal's unless that is null. Throws Error when it disagrees with
  /// the members there.
  void attach(const std::shared_ptr<journal::Journal>& journal);
  /// For a group that has members already. Throws Error.
  static void add_journal(Router& router, ConsumerGroup& group,
                          const std::shared_ptr<journal::Journal>& journal);

  bool wait_caught_up(Deadline deadline, bool with_other_buses) override;
  void wake() override;

  /// As `wake`, for a caller that has held the router's lock since the reason arose.
  void notify() { wake_.notify_one(); }
  // These need the router's lock.
  /// False when it is awake or chosen already.
  bool choose_to_wake() { return asleep_ && !std::exchange(chosen_to_wake_, true); }
  [[nodiscard]] bool is_leaving() const { return leaving_; }

 private:
  void feed() override;
  void leave() override;
  void finish_accepted(Deadline deadline) override;
  std::uint64_t unfinished() override;
  void report(SubscriberStats& stats) override;
  bool estimate(SubscriberStats& stats) override;
  void report_backlog(SubscriberStats& stats, std::size_t most_blocks);

  void check_may_join(const ConsumerGroup& group) const;
  /// Joins the journal's group, and returns the group's feed. The caller holds `membership_mutex`.
  std::shared_ptr<journal::Feed> join_journal(ConsumerGroup& group,
                                              const std::shared_ptr<journal::Journal>& journal);
  /// One round of the journal's feed. It changes the demand to what is left for the queue.
  void feed_from_journal(Dispatcher::Demand& demand);
  [[nodiscard]] std::shared_ptr<journal::Feed> journal_feed() const;
  /// Takes no further event, and returns those that it has not started.
  void pause();
  /// Removes what the last member leaves unhandled from the group, oldest first.
  std::vector<Event> take_unhandled();
  void remove_own_dead_letters();
  void keep_as_dead_letters(std::vector<Event> unhandled);

  // These need the router's lock.
  bool should_let_queue_fill(std::size_t wanted);
  void let_queue_fill(Router::Lock& lock);
  TakenEvents& take_events(std::size_t max_events);
  void sleep(Router::Lock& lock, Deadline deadline, bool until_event);
  void release_settled_events();

  const std::shared_ptr<Router> router_;
  const bool journal_has_all_;
  std::shared_ptr<ConsumerGroup> group_;
  /// Only `feed` uses these.
  journal::Feed* journal_feed_ = nullptr;
  bool is_crowded_ = false;
  bool paused_ = false;

  // The router's lock guards these.
  std::condition_variable_any wake_;
  bool woken_ = false;
  bool asleep_ = false;
  bool chosen_to_wake_ = false;
  bool leaving_ = false;
  /// Set when it is no longer in the group, to the number of events that it left unhandled.
  std::optional<std::uint64_t> left_unhandled_;
  bool has_left_ = false;
  std::size_t taken_since_pause_ = 0;
  std::chrono::nanoseconds pause_{};
  /// Set once the dispatcher knows it as the leader.
  std::atomic<bool> leads_ = false;
};

}  // namespace busway::inproc
