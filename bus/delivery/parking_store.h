#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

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
