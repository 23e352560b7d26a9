#pragma once

#include <map>

#include "bindings/journal/cursor.h"
#include "bindings/journal/stored_parking.h"

namespace busway::journal {

/// A consumer group of a journal, or a subscriber that has none.
class Group {
 public:
  Group(Storage& storage, BlockStore& blocks, const records::Group& record, bool is_named)
      : name(record.name()), is_stored(is_named), parking(storage, name), cursor(blocks, record) {}

  // While the group runs, its dispatcher answers these.
  [[nodiscard]] std::vector<ParkedKey> parked_keys();
  std::uint64_t act_on_parked_key(std::string_view key, ParkedKeyAction action);

  /// Gives the parked events to the dispatcher, until `detach`. Throws Error.
  void attach(Dispatcher& dispatcher, const Dispatcher::Settings& settings, bool after_crash);
  void detach();

  const std::string name;
  /// False for a subscriber without a group.
  const bool is_stored;
  StoredParking parking;
  Cursor cursor;

 private:
  Mutex mutex_;
  Dispatcher* dispatcher_ GUARDED_BY(mutex_) = nullptr;
};
using GroupPtr = std::shared_ptr<Group>;

/// Every group of a journal, running or not, and their checkpoints. Thread-safe. Every call may
/// throw Error.
class Groups {
 public:
  Groups(Storage& storage, BlockStore& blocks);

  /// Creates the member's group, or adds the member's channels to it, and stores that. The group
  /// then counts as running until `leave`.
  GroupPtr join(const SubscriberConfig& member);
  /// Call when the last member has gone.
  void leave(Group& group);

  /// While the lock is held, no group joins, so none begins to be owed events that are stored.
  [[nodiscard]] std::unique_lock<std::mutex> hold_channels() {
    return std::unique_lock(join_mutex_);
  }

  /// Null if there is no such group.
  [[nodiscard]] GroupPtr find(std::string_view name) const;
  /// Throws `not_found`.
  [[nodiscard]] GroupPtr require(std::string_view name) const;
  [[nodiscard]] std::vector<GroupPtr> stored() const;
  [[nodiscard]] bool is_running(std::string_view name) const;

  /// Stores the group's checkpoint, if it has changed.
  void save(const Group& group);
  /// The same for every group, in one commit.
  void save_all();
  /// Deletes the group and its parked events. Refuses while it runs.
  void remove(std::string_view name);
  /// Deletes the groups that have had no member for their `expire_after`.
  void remove_expired();

  void on_appended(std::span<const BlockPtr> blocks) const;

 private:
  struct Entry {
    GroupPtr group;
    /// The record as it is on disk.
    std::string saved{};
    /// Unset while the group runs. Time while no bus is open does not count.
    std::optional<Clock::time_point> absent_since = Clock::now();
  };

  [[nodiscard]] std::uint64_t start_of(const SubscriberConfig& member);
  void save(std::span<Entry* const> entries) REQUIRES(save_mutex_);
  void erase(const std::string& name) REQUIRES(save_mutex_);
  void publish_list() REQUIRES(save_mutex_);

  Storage& storage_;
  BlockStore& blocks_;
  /// It is taken before `save_mutex_`.
  std::mutex join_mutex_;
  /// Held while the disk is written.
  mutable Mutex save_mutex_;
  std::map<std::string, Entry, std::less<>> entries_ GUARDED_BY(save_mutex_);
  /// A copy of the list, for callers that must not wait for the disk.
  using List = std::map<std::string, GroupPtr, std::less<>>;
  [[nodiscard]] std::shared_ptr<const List> list() const;
  mutable Mutex list_mutex_;
  std::shared_ptr<const List> list_ GUARDED_BY(list_mutex_);
};

}  // namespace busway::journal
