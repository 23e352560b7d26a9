#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "base/thread_pool.h"
#include "service/rate.h"
#include "service/store/store.h"

namespace busway::service {

class Watcher {
 public:
  virtual ~Watcher() = default;
  /// From any thread. It must not block.
  virtual void wake() = 0;
};

/// A tenant's log as this node uses it: writers share trips to the store, and so do readers at its
/// end. Thread-safe. Calls that reach the store throw Error.
class EventLog : public std::enable_shared_from_this<EventLog> {
 public:
  /// Has either a failure or a result for each entry.
  using Done = std::function<void(const std::exception_ptr&, std::span<const NewEntry>,
                                  std::span<const AppendResult>)>;

  struct Page {
    /// Where it begins. Later than was asked when those between are no longer kept.
    std::uint64_t from;
    std::vector<EntryPtr> entries{};

    [[nodiscard]] std::uint64_t next() const { return from + entries.size(); }
  };

  EventLog(std::unique_ptr<TenantStore> store, ThreadPool& writers,
           std::uint64_t max_durable_events)
      : store_(std::move(store)), writers_(writers), max_durable_events_(max_durable_events) {}

  /// Does not block. `done` is called on another thread.
  void append(std::vector<NewEntry> entries, Done done);
  /// Empty past the last Seq that this node has heard of.
  Page read(std::uint64_t from, PageSize size = {});

  /// Asks the store.
  LogStats refresh();
  /// As last asked, plus what this node has written since.
  [[nodiscard]] LogStats stats() const;
  [[nodiscard]] double events_per_second() const;
  /// Takes note of an append elsewhere.
  void reach(std::uint64_t last);
  /// Refreshes, wakes the watchers and frees memory. Call it every second or two.
  void tick();

  /// Wakes it after each append and tick, for as long as it lives.
  void watch(std::weak_ptr<Watcher> watcher);
  void wake_watchers();

  [[nodiscard]] TenantStore& store() { return *store_; }
  /// TenantStore::update_deliveries, with `extent` kept up.
  void update_deliveries(const std::string& subscription, std::span<const DeliveryRecord> added,
                         std::span<const std::uint64_t> removed);
  [[nodiscard]] bool has_room_for_letters() const;

 private:
  struct Waiting {
    std::vector<NewEntry> entries;
    Done done;
  };

  void write_all();
  std::vector<Waiting> take_turn();
  void write(const std::vector<Waiting>& turn);
  void wait_for_room();
  bool are_letters_given_up();
  void remember(std::span<const EntryPtr> entries);
  std::vector<EntryPtr> recall(std::uint64_t from, PageSize size) const;
  // These need mutex_.
  void advance(std::uint64_t last);
  void forget_oldest();

  const std::unique_ptr<TenantStore> store_;
  ThreadPool& writers_;
  const std::uint64_t max_durable_events_;

  std::mutex waiting_mutex_;
  std::deque<Waiting> waiting_;
  bool writing_ = false;
  // Only whoever is writing uses these.
  Deadline full_until_;
  Clock::time_point letters_counted_at_;
  bool letters_given_up_ = false;

  std::mutex fill_mutex_;
  mutable std::mutex mutex_;
  LogStats extent_;
  std::optional<Clock::time_point> refreshed_at_;
  stored::Rate rate_;
  std::map<std::uint64_t, EntryPtr> recent_;
  std::size_t recent_bytes_ = 0;
  std::uint64_t last_at_tick_ = 0;
  std::vector<std::weak_ptr<Watcher>> watchers_;
};

}  // namespace busway::service
