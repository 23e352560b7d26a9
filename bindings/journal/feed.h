#pragma once

#include "bindings/journal/crash_watch.h"
#include "bindings/journal/journal.h"

namespace busway::journal {

/// Moves a running group's events from the journal to its dispatcher. Thread-safe, but only the
/// group's leader may call `step`.
class Feed {
 public:
  /// The group must have been joined. `may_drop` lets a leader with WhenFull::drop drop events.
  Feed(std::shared_ptr<Journal> journal, GroupPtr group, Dispatcher& dispatcher, bool may_drop);

  /// Until then, the dispatcher must get no events from elsewhere, and must park all that wait.
  [[nodiscard]] bool has_started() const { return has_started_; }
  /// Whether the dispatcher has over half of what the leader's queue may hold.
  [[nodiscard]] bool is_crowded() const { return is_crowded_; }

  /// One round, which never waits for events. Returns when the next is due, unless the leader is
  /// woken earlier.
  Deadline step(Subscriber& leader, const Dispatcher::Demand& demand);
  /// Call when the last member's handlers have returned. It stores the last checkpoint.
  /// The dispatcher still points into the batches that this returns.
  [[nodiscard]] std::list<OpenBatch> finish();

  /// Waits until the events that were accepted so far are stored, and returns the last sequence
  /// that a caller of Subscriber::wait_caught_up waits for. Returns nothing at the deadline.
  std::optional<std::uint64_t> sequence_to_await(Deadline deadline, bool with_earlier_runs);
  [[nodiscard]] bool has_settled(std::uint64_t sequence) const;

  /// The events that this bus has accepted or begun, and no handler has finished.
  [[nodiscard]] std::uint64_t unfinished() const;
  /// Adds the backlog in the journal.
  void report(SubscriberStats& stats, std::size_t most_blocks) const;

  [[nodiscard]] Cursor& cursor() const { return group_->cursor; }

 private:
  Deadline start(const Dispatcher::Demand& demand);
  Deadline try_step(Subscriber& leader, const Dispatcher::Demand& demand);
  void release_settled();
  /// Returns false if it must be called again for the same batch.
  bool dispatch(Subscriber& leader, OpenBatch& open);

  const std::shared_ptr<Journal> journal_;
  const GroupPtr group_;
  Dispatcher& dispatcher_;
  const bool may_drop_;
  std::atomic<bool> has_started_ = false;
  std::atomic<bool> is_crowded_ = false;

  // Only `step` uses these.
  CrashWatch crash_watch_;
  /// Taken from the cursor, and not yet dispatched.
  OpenBatch* held_ = nullptr;
  std::vector<const OpenBatch*> dispatched_;
  std::size_t dispatched_bytes_ = 0;
  std::string last_failure_;
};

}  // namespace busway::journal
