#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <busway/subscription.h>

#include "bus/delivery/assignment.h"

namespace busway {

/// An event that is stored aside while its key waits.
struct ParkedEvent {
  /// Given by the store.
  std::uint64_t id = 0;
  /// Its place in the group's order of delivery.
  std::uint64_t order = 0;
  Event event;
  std::string key{};
  FailureHistory history{};
  /// When it may be tried. Unset for an event that only waits behind another.
  Time due{};
  /// How often a member has died while it had the event.
  std::uint8_t strikes = 0;
};

struct ParkingSummary {
  std::uint64_t keys = 0;
  std::uint64_t events = 0;
  /// The most recent failure of a parked event.
  std::string last_error{};

  bool operator==(const ParkingSummary&) const = default;
};

/// Turns stored events into a list of their keys.
class ParkedKeyList {
 public:
  /// Takes one event's description. Call it in the order of delivery.
  void add(ParkedKey event) {
    const auto [known, is_new] = index_of_.try_emplace(event.key, keys_.size());
    if (is_new || event.key.empty()) {
      keys_.push_back(std::move(event));
    } else {
      ++keys_[known->second].events;
    }
  }

  std::vector<ParkedKey> take_sorted() {
    std::ranges::stable_sort(keys_, {}, &ParkedKey::key);
    return std::move(keys_);
  }

 private:
  std::vector<ParkedKey> keys_;
  std::map<std::string, std::size_t> index_of_;
};

/// Where one consumer group's parked events outlive its processes. One thread at a time uses it.
/// Every call throws Error.
class ParkingStore {
 public:
  ParkingStore() = default;
  ParkingStore(const ParkingStore&) = delete;
  ParkingStore& operator=(const ParkingStore&) = delete;
  virtual ~ParkingStore() = default;

  /// Visits the events in the order in which they were written. A later one replaces an earlier one
  /// that has the same `order`.
  virtual void scan(const std::function<void(ParkedEvent)>& visit) = 0;
  /// Stores all of them or none, and fills in their IDs.
  virtual void write(std::span<ParkedEvent> events) = 0;
  /// An entry is empty when the event is no longer there.
  virtual std::vector<std::optional<Event>> read(std::span<const std::uint64_t> ids) = 0;
  virtual void erase(std::span<const std::uint64_t> ids) = 0;
  /// For other processes to read.
  virtual void publish_summary(const ParkingSummary& summary) = 0;
};

}  // namespace busway
