#pragma once

#include "bindings/journal/groups.h"

namespace busway::journal {

/// Removes old events that no consumer group has pending. A block with some pending events is
/// rewritten without the others, so a group holds back only what it is owed. Thread-safe. Every
/// call may throw Error.
class Retention {
 public:
  Retention(Storage& storage, BlockStore& blocks, Groups& groups)
      : storage_(storage), blocks_(blocks), groups_(groups) {}

  /// From three quarters of the size limit on, a trim is due.
  [[nodiscard]] bool is_crowded() const { return blocks_.bytes() > storage_.max_bytes() / 4 * 3; }
  /// Removes what is older than the history setting, and more until the journal has this size.
  void trim(std::uint64_t target_bytes, const std::stop_token& stop = {});

  /// The group with the largest backlog. Null if none has any.
  GroupPtr largest_backlog();

 private:
  using Snapshots = std::map<std::string, records::Group>;
  /// Says whether to stop before a block, given how many bytes are about to be freed.
  using Stop = std::function<bool(const Block&, std::uint64_t freed)>;

  /// Returns the sequence at which it stopped.
  std::uint64_t examine(std::uint64_t from, const Snapshots& groups, const Stop& stop);
  void examine_again(const Snapshots& groups) REQUIRES(mutex_);

  Storage& storage_;
  BlockStore& blocks_;
  Groups& groups_;

  Mutex mutex_;
  /// Before this sequence, there are only events that `examined_for_` had pending.
  std::uint64_t examined_to_ GUARDED_BY(mutex_) = 1;
  Snapshots examined_for_ GUARDED_BY(mutex_);
  std::weak_ptr<Group> largest_ GUARDED_BY(mutex_);
  std::uint64_t bytes_when_measured_ GUARDED_BY(mutex_) = 0;
  Deadline measure_again_at_ GUARDED_BY(mutex_);
};

}  // namespace busway::journal
