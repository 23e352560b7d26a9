#pragma once

#include <deque>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "bus/delivery/key_queues.h"
#include "bus/delivery/parking.h"
#include "bus/delivery/subscriber.h"

namespace busway {

/// What an operator can do with a parked key.
enum class ParkedKeyAction : std::uint8_t { retry_now, dead_letter };
/// The reason in the dead letter of an event that has killed its members.
inline constexpr std::string_view poison_reason = "the process died each time that it handled this";
/// The reason in the dead letters that an operator makes of a parked key.
std::string operator_reason(std::string_view last_error);

/// Decides which member of a consumer group handles which event, and when. Thread-safe.
///
/// A lone member with one worker and no `key` gets every event in order, and later events wait
/// behind a retry. That is the *sequential* mode, which looks at no key. In any other case, each
/// key's events are queued, and a key is with one worker at a time, so a key that waits holds back
/// no other.
class Dispatcher {
 public:
  struct Settings {
    bool ordered = true;
    std::chrono::milliseconds unclaimed_timeout{};
    /// Null where parked events need not outlive the process.
    ParkingStore* store = nullptr;
    /// The leader's own permit, which its assignments carry.
    std::shared_ptr<const Permit> permit{};
    /// Higher than that of every earlier dispatcher of the group.
    std::uint64_t epoch = 0;
  };

  explicit Dispatcher(Settings settings);

  /// The leader is the member that feeds the dispatcher. Its options give the key and the limits.
  /// Null while there is none.
  void set_leader(Subscriber* leader);
  /// Queues what an earlier dispatcher parked. Call it before `add`. Throws Error.
  void restore_parked(bool after_crash);
  /// For a dispatcher that was made without a store: takes the store, the unclaimed timeout and the
  /// epoch from the settings, and queues what the store holds. Only the leader's `feed` may call
  /// it, while no event is open. Throws Error.
  void adopt_store(const Settings& settings, bool after_crash);
  void set_ordered(bool ordered);

  void add_member(Executor& executor, MemberProfile profile);
  /// Gives the member no further assignment.
  void pause_member(const Executor& executor);
  /// Takes back the assignments that the member still has. `has_died` counts a strike against their
  /// events.
  void remove_member(const Executor& executor, bool has_died);
  /// Gives no member a further assignment.
  void stop();
  [[nodiscard]] bool has_open_assignments(const Executor* executor = nullptr) const;
  [[nodiscard]] bool anyone_takes(std::string_view channel) const;

  // The leader's `feed` makes these calls.

  /// Takes the unsettled events in [first, last) of the batch. They follow all that it has.
  /// `leader_takes_all` says that the leader lists the channel of each.
  void add(Batch& batch, std::size_t first, std::size_t last, bool leader_takes_all = true);
  struct Demand {
    /// How many more events it wants now.
    std::size_t events = 0;
    /// How many it has that are not parked.
    std::size_t open = 0;
    /// When `tend` must be called again.
    Deadline next_tend = no_deadline;
  };
  /// Starts the retries that are due, and uses the parking store. `is_crowded` says that the
  /// binding holds over half of what it may, so that even keys with short waits are parked.
  Demand tend(bool is_crowded);
  /// Brings the parking store up to date before the leader leaves. Throws Error.
  void flush_parking();

  [[nodiscard]] ParkingSummary parking_summary() const;
  [[nodiscard]] std::uint64_t parked_events() const { return parking_.event_count(); }
  [[nodiscard]] std::vector<ParkedKey> parked_keys() const;
  /// Returns how many parked events the key has.
  std::uint64_t act_on_parked_key(std::string_view key, ParkedKeyAction action);
  /// When the group has ended: returns the parked events that no store has, oldest first.
  std::vector<Event> take_parked_copies();

 private:
  struct OpenAssignment {
    std::shared_ptr<Assignment> assignment;
    /// One for each event of the assignment. Empty in the sequential mode.
    std::vector<QueuedEvent*> events{};
    bool has_suspect = false;
  };
  struct Member {
    Executor* executor;
    MemberProfile profile;
    bool paused = false;
    /// 0 until it has handled an event.
    std::chrono::nanoseconds time_per_event{};
    std::list<OpenAssignment> open{};

    /// How many events keep one of its workers busy for this long.
    [[nodiscard]] std::size_t events_for(std::chrono::nanoseconds time) const;
    [[nodiscard]] bool has_capacity() const;
  };
  /// Events of the sequential mode, which are in no key's queue.
  struct Range {
    Batch* batch;
    std::size_t first;
    std::size_t last;
  };
  struct PendingRetry {
    std::size_t index;
    FailureHistory history;
    Deadline due;
  };

  void regroup_by_key() REQUIRES(mutex_);
  void on_members_changed() REQUIRES(mutex_);
  [[nodiscard]] bool wants_sequential() const REQUIRES(mutex_);
  /// Moves every range into the queues of its keys.
  void queue_ranges(Deadline now) REQUIRES(mutex_);
  QueuedEvent& queue_event(Batch& batch, std::size_t index) REQUIRES(mutex_);
  /// Empty when the key function threw, which `error` then says.
  std::string_view key_of(const Event& event, std::string& error) REQUIRES(mutex_);

  void assign(Deadline now) REQUIRES(mutex_);
  void assign_range(Member& member, Deadline now) REQUIRES(mutex_);
  bool assign_keys(std::size_t member_index, Deadline now) REQUIRES(mutex_);
  /// One worker's share of the events that are not assigned yet.
  [[nodiscard]] std::size_t fair_share() const REQUIRES(mutex_);
  void start(Member& member, OpenAssignment open) REQUIRES(mutex_);
  void on_done(const Executor* executor, Assignment& assignment);
  void take_back(Member& member, const OpenAssignment& open, Deadline now) REQUIRES(mutex_);
  void take_back_range(Assignment& assignment) REQUIRES(mutex_);
  void release_from_batch(QueuedEvent& event) REQUIRES(mutex_);
  [[nodiscard]] std::size_t wanted_events() const REQUIRES(mutex_);
  void tend_keys(bool is_crowded) REQUIRES(mutex_);
  void wake_leader() REQUIRES(mutex_);

  mutable Mutex mutex_;
  Settings settings_ GUARDED_BY(mutex_);
  Subscriber* leader_ GUARDED_BY(mutex_) = nullptr;
  std::vector<Member> members_ GUARDED_BY(mutex_);
  /// The member that is offered work first.
  std::size_t turn_ GUARDED_BY(mutex_) = 0;
  bool stopped_ GUARDED_BY(mutex_) = false;
  bool is_sequential_ GUARDED_BY(mutex_) = false;
  std::uint64_t fencing_token_ GUARDED_BY(mutex_);

  std::deque<Range> ranges_ GUARDED_BY(mutex_);
  /// Of an event of the first range.
  std::optional<PendingRetry> range_retry_ GUARDED_BY(mutex_);
  KeyQueues queues_ GUARDED_BY(mutex_);
  std::string key_buffer_ GUARDED_BY(mutex_);
  std::uint64_t last_order_ GUARDED_BY(mutex_) = 0;

  /// Events that are still in batches.
  std::size_t open_events_ GUARDED_BY(mutex_) = 0;
  std::size_t assigned_events_ GUARDED_BY(mutex_) = 0;
  /// What the leader was last told, and whether it has had reason to wake since.
  Deadline next_tend_ GUARDED_BY(mutex_) = no_deadline;
  bool leader_is_sated_ GUARDED_BY(mutex_) = false;
  bool leader_has_work_ GUARDED_BY(mutex_) = false;
  /// After a failure of the parking store, it is left alone until this time.
  Deadline parking_resumes_at_ GUARDED_BY(mutex_);
  std::string parking_error_ GUARDED_BY(mutex_);
  /// Every call but `event_count` needs the lock.
  Parking parking_;
};

}  // namespace busway
