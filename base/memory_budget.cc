#include "base/memory_budget.h"

#include <algorithm>

namespace busway {

void MemoryBudget::Reservation::shrink_to(std::size_t bytes) {
  if (bytes >= bytes_) return;
  const MutexLock lock(budget_.mutex_);
  budget_.free_ += std::exchange(bytes_, bytes) - bytes;
  budget_.changed_.notify_all();
}

MemoryBudget::Reservation MemoryBudget::reserve(std::size_t bytes) {
  bytes = std::min(bytes, capacity_);
  MutexLock lock(mutex_);
  const std::size_t ticket = next_ticket_++;
  changed_.wait(lock, [&]() REQUIRES(mutex_) {
    return !is_limited_ || (ticket == served_ticket_ && bytes <= free_);
  });
  if (!is_limited_) return {*this, 0};
  free_ -= bytes;
  ++served_ticket_;
  changed_.notify_all();
  return {*this, bytes};
}

std::optional<MemoryBudget::Reservation> MemoryBudget::try_reserve(std::size_t bytes) {
  const MutexLock lock(mutex_);
  if (next_ticket_ != served_ticket_ || bytes > free_) return {};
  free_ -= bytes;
  return Reservation(*this, bytes);
}

void MemoryBudget::remove_limit() {
  const MutexLock lock(mutex_);
  is_limited_ = false;
  changed_.notify_all();
}

}  // namespace busway
