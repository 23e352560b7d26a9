#pragma once

#include <deque>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "service/log/overflow_index.h"
#include "service/store/overflow_store.h"

namespace busway::service {

/// This node's access to one tenant's overflow, which holds the events that the log has dropped
/// while a subscription was still owed them. Each is stored once, compressed. Only `create` may be
/// called while Tenant::overflow is null. Thread-safe. Calls that reach the store throw Error.
class Overflow {
 public:
  struct OwedEvent {
    EntryPtr entry;
    const Recipients* recipients;
  };

  struct Page {
    /// In the order of their Seq.
    std::vector<EntryPtr> entries;
    /// Where the next page begins.
    std::uint64_t next;
  };

  Overflow(Store& store, const std::string& tenant, std::uint64_t log_limit, std::uint64_t factor);

  /// Past its share of this, a subscription is owed no new events.
  const std::uint64_t budget;
  /// The free space that the store must keep: for what a subscription that becomes full still has
  /// in the log, and as much again for other tenants.
  const std::uint64_t space_to_keep_free;

  void create() { store_->create(); }
  [[nodiscard]] bool has_free_space() { return store_->has_free_space(space_to_keep_free); }
  void shrink() { store_->shrink(); }
  /// Stores events, which are in the order of their Seq. After an Error, add them again.
  void add(std::span<const OwedEvent> events);
  /// Reads a subscription's next events in [from, log_first). The log must have been trimmed to
  /// `log_first` already. A page may be empty without being the last.
  Page read(const std::string& subscription, std::uint64_t from, std::uint64_t log_first);

  /// Learns of the blocks that other nodes have added.
  void refresh();
  [[nodiscard]] OverflowUsage measure(const BacklogStarts& starts) const;
  /// Erases some of the blocks that no subscription needs, and returns whether there were any.
  /// `current_starts` is called once the blocks to consider are fixed, so that it cannot miss a
  /// subscription that was created before one of them.
  bool release(const std::function<BacklogStarts()>& current_starts);
  /// Frees the events that were kept in memory for the next read.
  void drop_cache();

  [[nodiscard]] stored::Gaps gaps_of(const std::string& subscription);
  /// By subscription ID.
  [[nodiscard]] std::map<std::string, stored::Gaps> all_gaps();
  void put_gaps(const std::string& subscription, const stored::Gaps& gaps);
  void erase_gaps(const std::string& subscription);

 private:
  struct CachedBlock {
    std::string key;
    std::vector<EntryPtr> entries;
    std::size_t bytes;
  };

  void read_index() REQUIRES(index_mutex_);
  std::vector<EntryPtr> load(const std::string& key);

  const std::unique_ptr<OverflowStore> store_;

  /// Held while the index is read from the store.
  mutable Mutex index_mutex_;
  OverflowIndex index_ GUARDED_BY(index_mutex_);
  std::uint64_t revision_ GUARDED_BY(index_mutex_) = 0;
  /// The index has every block with an event before this Seq.
  std::uint64_t indexed_before_ GUARDED_BY(index_mutex_) = 0;
  std::size_t reload_at_size_ GUARDED_BY(index_mutex_) = 0;

  Mutex cache_mutex_;
  std::deque<CachedBlock> cache_ GUARDED_BY(cache_mutex_);
  std::size_t cached_bytes_ GUARDED_BY(cache_mutex_) = 0;
};

}  // namespace busway::service
