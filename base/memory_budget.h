#pragma once

#include <condition_variable>
#include <cstddef>
#include <optional>
#include <utility>

#include "base/mutex.h"

namespace busway {

/// A number of bytes that concurrent work shares. It must outlive its reservations. Thread-safe.
class MemoryBudget {
 public:
  /// Gives its bytes back when it is destroyed.
  class Reservation {
   public:
    Reservation(Reservation&& other) noexcept
        : budget_(other.budget_), bytes_(std::exchange(other.bytes_, 0)) {}
    Reservation& operator=(Reservation&&) = delete;
    ~Reservation() { shrink_to(0); }

    /// Keeps at most `bytes`, and gives the rest back.
    void shrink_to(std::size_t bytes);

   private:
    friend class MemoryBudget;
    Reservation(MemoryBudget& budget, std::size_t bytes) : budget_(budget), bytes_(bytes) {}

    MemoryBudget& budget_;
    std::size_t bytes_;
  };

  explicit MemoryBudget(std::size_t capacity) : capacity_(capacity), free_(capacity) {}

  /// Waits until the bytes are free and every earlier caller has been served. A request for more
  /// than the capacity gets the whole capacity.
  Reservation reserve(std::size_t bytes);
  /// Empty when `reserve` would have to wait.
  std::optional<Reservation> try_reserve(std::size_t bytes);
  /// From now on `reserve` does not wait. This is for a shutdown, when some bytes may never be
  /// given back.
  void remove_limit();

 private:
  const std::size_t capacity_;
  Mutex mutex_;
  std::condition_variable changed_;
  std::size_t free_ GUARDED_BY(mutex_);
  bool is_limited_ GUARDED_BY(mutex_) = true;
  // Each call of `reserve` takes a ticket, and they are served in order.
  std::size_t next_ticket_ GUARDED_BY(mutex_) = 0;
  std::size_t served_ticket_ GUARDED_BY(mutex_) = 0;
};

}  // namespace busway
