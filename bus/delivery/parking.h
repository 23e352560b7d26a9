#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <string>
#include <vector>

#include <busway/subscription.h>

#include "base/mutex.h"
#include "bus/delivery/key_queues.h"
#include "bus/delivery/parking_store.h"

namespace busway {

/// Moves the events of waiting keys out of the binding's batches and into the parking store, and
/// reads them back when their turn comes. Without a store, it keeps copies in memory.
///
/// Every call needs the dispatcher's lock. `exchange` releases it while it uses the store.
class Parking {
 public:
  struct Hooks {
    /// The key is empty when the key function threw, which `error` then says.
    std::function<std::string(const Event&, std::string& error)> key_of;
    /// The event is parked, so its batch no longer has to wait for it.
    std::function<void(QueuedEvent&)> release_from_batch;
  };

  Parking(KeyQueues& queues, ParkingStore* store, Hooks hooks)
      : queues_(queues), store_(store), hooks_(std::move(hooks)) {}

  /// Queues what an earlier leader parked, under the keys that the events have now. Returns the
  /// highest `order` among them. Throws Error.
  std::uint64_t restore(bool after_crash);
  /// Begins to use a store, and restores what it holds. Every queued event must be parked. Those
  /// stay in memory, and their `order` rises by the number that this returns. Throws Error.
  std::uint64_t adopt(ParkingStore& store, bool after_crash);
  /// Reads an event that is only in the store. Empty if that fails.
  [[nodiscard]] std::optional<Event> peek(const QueuedEvent& event) const;
  [[nodiscard]] static bool is_only_in_memory(const QueuedEvent& event) {
    return event.parked_id > first_memory_id;
  }

  /// Does the writes, reads and deletions that are due. Throws Error, and can then be called again.
  void exchange(Mutex& mutex) REQUIRES(mutex);
  [[nodiscard]] bool has_work() const;

  /// Call before a parked event that is settled leaves its queue.
  void forget(const QueuedEvent& event);
  void note_failure(const std::string& error) {
    last_error_ = error;
    // Storing the new attempt count of a parked event takes none of the budget.
    is_over_budget_ = false;
  }

  [[nodiscard]] ParkingSummary summary() const;
  [[nodiscard]] std::vector<ParkedKey> list() const;
  /// Any thread may call this without the lock.
  [[nodiscard]] std::uint64_t event_count() const { return event_count_; }

  /// The most bytes of events to park.
  std::uint64_t budget = 0;

 private:
  /// No store gives out an ID as high as this.
  static constexpr std::uint64_t first_memory_id = std::uint64_t{1} << 62U;

  struct RestoredEvent {
    QueuedEvent event;
    std::string key;
    /// It is stored under another key than the one that it has now.
    bool key_changed;
  };

  RestoredEvent to_restored(ParkedEvent parked);
  /// Stores the events whose key has changed again, so that operators see the keys that are in use.
  void store_changed_keys(std::deque<RestoredEvent>& restored);
  /// Marks the events to write as taken, and returns them.
  std::vector<QueuedEvent*> choose_to_write();
  [[nodiscard]] bool may_read_next(std::uint64_t loaded_bytes) const;
  std::vector<QueuedEvent*> choose_to_read();
  /// `more_strikes` is added only in the store, so it counts only if this process dies.
  void write(const std::vector<QueuedEvent*>& events, Mutex& mutex, std::uint8_t more_strikes = 0)
      REQUIRES(mutex);
  void read(const std::vector<QueuedEvent*>& events, Mutex& mutex) REQUIRES(mutex);
  void put_back(const std::vector<QueuedEvent*>& events);
  void unload(QueuedEvent& event);

  KeyQueues& queues_;
  ParkingStore* store_;
  const Hooks hooks_;
  std::atomic<std::uint64_t> event_count_ = 0;
  std::uint64_t bytes_ = 0;
  /// Of the parked events that have been read back.
  std::uint64_t loaded_bytes_ = 0;
  std::uint64_t last_memory_id_ = first_memory_id;
  bool is_over_budget_ = false;
  std::vector<std::uint64_t> to_erase_;
  std::string last_error_;
  ParkingSummary published_;
  /// A parked event may be what killed the last leader. Until this time, each is given a strike in
  /// the store before it is tried.
  Deadline careful_until_;
  /// Events that have a strike already are read one at a time. This is the one that is in memory.
  const QueuedEvent* suspect_ = nullptr;
};

}  // namespace busway
