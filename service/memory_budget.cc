#include "service/memory_budget.h"

#include <algorithm>

namespace busway::service {

void MemoryBudget::Reservation::shrink_to(std::size_t bytes) {
  if (bytes >= bytes_) return;
  const std::scoped_lock lock(budget_.mutex_);
  budget_.free_ += std::exchange(bytes_, bytes) - bytes;
  budget_.changed_.notify_all();
}

MemoryBudget::Reservation MemoryBudget::reserve(std::size_t bytes) {
  bytes = std::min(bytes, capacity_);
  std::unique_lock lock(mutex_);
  const std::size_t ticket = next_ticket_++;
  changed_.wait(lock, [&] { return !is_limited_ || (ticket == served_ticket_ && bytes <= free_); });
  if (!is_limited_) return {*this, 0};
  free_ -= bytes;
  ++served_ticket_;
  changed_.notify_all();
  return {*this, bytes};
}

std::optional<MemoryBudget::Reservation> MemoryBudget::try_reserve(std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (next_ticket_ != served_ticket_ || bytes > free_) return {};
  free_ -= bytes;
  return Reservation(*this, bytes);
}

void MemoryBudget::remove_limit() {
  const std::scoped_lock lock(mutex_);
  is_limited_ = false;
  changed_.notify_all();
}

}  // namespace busway::service
