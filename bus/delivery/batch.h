#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include <busway/event.h>

namespace busway {

/// Events on their way to handlers, and which of them are settled. An event is settled once it has
/// been handled, stored as a dead letter, parked or skipped on purpose.
///
/// A binding keeps the batch, and the memory that its events borrow, while it is `in_use`.
class Batch {
 public:
  /// In the order of delivery.
  std::vector<Event> events;

  /// Call after filling `events`.
  void begin() { settled_.assign(events.size(), 0); }

  [[nodiscard]] bool is_settled(std::size_t index) const {
    return std::atomic_ref(settled_[index]).load(std::memory_order_acquire) != 0;
  }
  void settle(std::size_t index) {
    std::atomic_ref(settled_[index]).store(1, std::memory_order_release);
  }
  [[nodiscard]] std::size_t unsettled() const {
    std::size_t count = 0;
    for (std::size_t i = 0; i < settled_.size(); ++i) count += is_settled(i) ? 0 : 1;
    return count;
  }

  /// True from Dispatcher::add until every event that it was given is settled.
  [[nodiscard]] bool in_use() const { return references.load(std::memory_order_acquire) > 0; }

  /// How many references the dispatcher has into the batch. Only the dispatcher changes it.
  std::atomic<std::size_t> references = 0;

 private:
  mutable std::vector<std::uint8_t> settled_;
};

}  // namespace busway
