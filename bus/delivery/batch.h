#pragma once

#include <atomic>
#include <cstdint>
#include <cstring>
#include <limits>
#include <vector>

#include <busway/event.h>

#include "base/clock.h"

namespace busway {

/// Events on their way from a binding to a subscriber's handlers, and how far those have got.
/// The binding keeps it, and the memory that its events borrow, until it is no longer running.
class Batch {
 public:
  /// In the order of delivery.
  std::vector<Event> events;

  /// Events past this many are dropped and counted.
  std::size_t room = std::numeric_limits<std::size_t>::max();

  /// If set, the batch is abandoned once that time has passed. The handler's own thread looks,
  /// since after a pause of the process no other is sure to run first.
  const std::atomic<Clock::time_point>* permitted_until = nullptr;

  /// Call after filling `events`.
  void begin() {
    settled_.assign(events.size(), 0);
    abandoned_ = false;
  }

  /// An event is settled once it is handled, dead-lettered or rightly skipped.
  [[nodiscard]] bool is_settled(std::size_t index) const {
    return std::atomic_ref(settled_[index]).load(std::memory_order_acquire) != 0;
  }
  void settle(std::size_t index) {
    std::atomic_ref(settled_[index]).store(1, std::memory_order_release);
  }

  /// Whether nothing is settled. Not while handlers run.
  [[nodiscard]] bool is_untouched() const {
    return settled_.empty() || std::memchr(settled_.data(), 1, settled_.size()) == nullptr;
  }

  [[nodiscard]] std::size_t unsettled() const {
    std::size_t count = 0;
    for (std::size_t i = 0; i < settled_.size(); ++i) count += is_settled(i) ? 0 : 1;
    return count;
  }

  /// No further event of it will be started.
  void abandon() { abandoned_ = true; }
  [[nodiscard]] bool abandoned() const {
    if (permitted_until != nullptr && Clock::now() >= permitted_until->load()) abandoned_ = true;
    return abandoned_.load(std::memory_order_relaxed);
  }

  [[nodiscard]] bool running() const { return open_jobs_ > 0; }

 private:
  friend class Dispatcher;

  mutable std::vector<std::uint8_t> settled_;
  mutable std::atomic<bool> abandoned_ = false;
  std::atomic<int> open_jobs_ = 0;
};

}  // namespace busway
