#include "bus/delivery/repeat_window.h"

#include <busway/error.h>

namespace busway {

bool RepeatWindow::admit(const Event& event) {
  std::string key = key_of(event);
  const MutexLock lock(mutex_);
  if (index_.contains(key)) return false;
  if (index_.size() == size_) {
    index_.erase(oldest_first_.front());
    oldest_first_.pop_front();
  }
  const auto place = oldest_first_.insert(oldest_first_.end(), std::move(key));
  index_.emplace(*place, place);
  return true;
}

void RepeatWindow::forget(const Event& event) {
  const std::string key = key_of(event);
  const MutexLock lock(mutex_);
  if (const auto entry = index_.extract(key)) oldest_first_.erase(entry.mapped());
}

std::string RepeatWindow::key_of(const Event& event) const {
  try {
    if (kind_ == Repeats::drop_by_natural_key) return event.natural_key();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // A payload that cannot be read has no key. Its handler will say what is wrong with it.
  }
  return std::string(event.tenant()).append("\n").append(event.unique_id());
}

}  // namespace busway
