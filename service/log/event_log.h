#pragma once

#include <atomic>
#include <deque>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "base/mutex.h"
#include "base/thread_pool.h"
#include "service/log/delivery_history.h"
#include "service/log/overflow.h"
#include "service/log/rate.h"
#include "service/store/store.h"

namespace busway::service {

class Watcher {
 public:
  virtual ~Watcher() = default;
  /// Any thread may call this. It must not block.
  virtual void wake() = 0;
};

/// This node's access to one tenant's log. It batches concurrent appends, and caches recent entries
/// for the readers. Thread-safe. Calls that reach the store throw Error.
class EventLog : public std::enable_shared_from_this<EventLog> {
 public:
  /// Receives either a failure or a result for each entry.
  using Done = std::function<void(const std::exception_ptr&, std::span<const NewEntry>,
                                  std::span<const AppendResult>)>;

  struct Page {
    /// The first Seq of the page. It is later than requested if the requested entries were trimmed.
    std::uint64_t from;
    std::vector<EntryPtr> entries{};

    [[nodiscard]] std::uint64_t next() const { return from + entries.size(); }
  };

  EventLog(std::unique_ptr<TenantStore> store, std::unique_ptr<Overflow> overflow,
           std::unique_ptr<DeliveryHistory> history, ThreadPool& writers,
           std::uint64_t max_durable_events)
      : store_(std::move(store)),
        overflow_(std::move(overflow)),
        history_(std::move(history)),
        writers_(writers),
        max_durable_events_(max_durable_events) {}

  /// Does not block. `done` is called on another thread.
  void append(std::vector<NewEntry> entries, Done done);
  /// Returns an empty page past the last Seq that this node knows of.
  Page read(std::uint64_t from, PageSize size = {});
  /// The first Seq that was logged at the time or later, or else the next one to be logged.
  std::uint64_t first_logged_since(Millis time);

  /// Reads the statistics from the store.
  LogStats refresh();
  /// The statistics of the last refresh, plus what this node has written since.
  [[nodiscard]] LogStats stats() const;
  [[nodiscard]] double events_per_second() const;
  [[nodiscard]] bool was_refreshed_since(Clock::time_point time) const;
  /// Whether retention must soon trim the log to keep it within its limits.
  [[nodiscard]] bool is_nearly_full() const;
  /// Records that the log now reaches this Seq, and wakes the watchers.
  void advance_to(std::uint64_t last);
  /// Refreshes, wakes the watchers and frees memory. Call it every second or two.
  void tick();

  /// Wakes the watcher after each append and each tick, for as long as the watcher exists.
  void watch(std::weak_ptr<Watcher> watcher);
  void wake_watchers();

  [[nodiscard]] TenantStore& store() { return *store_; }
  [[nodiscard]] Overflow& overflow() { return *overflow_; }
  [[nodiscard]] DeliveryHistory& history() { return *history_; }
  /// Calls TenantStore::update_deliveries, and keeps `stats` up to date.
  void update_deliveries(const std::string& subscription, std::span<const DeliveryRecord> added,
                         std::span<const std::uint64_t> removed);

 private:
  struct Waiting {
    std::vector<NewEntry> entries;
    Done done;
  };

  void write_all();
  std::vector<Waiting> take_batch();
  void write(const std::vector<Waiting>& batch);
  void wait_for_space();
  void add_to_cache(std::span<const EntryPtr> entries);
  std::vector<EntryPtr> read_cached(std::uint64_t from, PageSize size) const;
  void advance(std::uint64_t last) REQUIRES(mutex_);
  void evict_oldest() REQUIRES(mutex_);

  const std::unique_ptr<TenantStore> store_;
  const std::unique_ptr<Overflow> overflow_;
  const std::unique_ptr<DeliveryHistory> history_;
  ThreadPool& writers_;
  const std::uint64_t max_durable_events_;

  Mutex waiting_mutex_;
  std::deque<Waiting> waiting_ GUARDED_BY(waiting_mutex_);
  bool writing_ GUARDED_BY(waiting_mutex_) = false;
  // Only the one thread that is writing a batch uses this.
  Deadline full_until_;

  /// Held while recent entries are read from the store. It is taken before mutex_.
  Mutex fill_mutex_;
  mutable Mutex mutex_;
  LogStats stats_ GUARDED_BY(mutex_);
  std::optional<Clock::time_point> refreshed_at_ GUARDED_BY(mutex_);
  stored::Rate rate_ GUARDED_BY(mutex_);
  std::map<std::uint64_t, EntryPtr> recent_ GUARDED_BY(mutex_);
  std::size_t recent_bytes_ GUARDED_BY(mutex_) = 0;
  std::uint64_t last_at_tick_ GUARDED_BY(mutex_) = 0;
  std::vector<std::weak_ptr<Watcher>> watchers_ GUARDED_BY(mutex_);
};

}  // namespace busway::service
