#include "bindings/inproc/memory_dead_letters.h"

#include "base/fail.h"

namespace busway {
namespace {

std::uint64_t size_of(const DeadLetter& letter) {
  return sizeof letter + (letter.event ? letter.event->protobuf().size() : 0) +
         letter.subscriber.size() + letter.reason.size() + letter.original_subject.size();
}

}  // namespace

void MemoryDeadLetters::add(DeadLetter& letter, std::string_view /*token*/,
                            const std::stop_token& /*stop*/) {
  if (letter.event) letter.original_subject = letter.event->type();
  const std::uint64_t size = size_of(letter);
  const MutexLock lock(mutex_);
  // The limit can be passed by one letter, if that letter alone is larger than the limit.
  const auto has_room = [&]() REQUIRES(mutex_) {
    return bytes_ + (size > max_bytes_ ? 0 : size) <= max_bytes_;
  };
  while (evict_oldest_ && !has_room()) erase(letters_.begin());
  if (!has_room()) {
    fail(ErrorCode::full,
         "the dead letters fill their {} bytes; redrive or purge some, or raise dead_letter_bytes",
         max_bytes_);
  }
  letter.id = ++last_id_;
  bytes_ += size;
  letters_.emplace(letter.id, letter);
}

std::optional<DeadLetter> MemoryDeadLetters::next(std::uint64_t after,
                                                  std::string_view subscriber) {
  const MutexLock lock(mutex_);
  for (auto entry = letters_.upper_bound(after); entry != letters_.end(); ++entry) {
    if (subscriber.empty() || entry->second.subscriber == subscriber) return entry->second;
  }
  return {};
}

std::uint64_t MemoryDeadLetters::last_id() {
  const MutexLock lock(mutex_);
  return last_id_;
}

std::uint64_t MemoryDeadLetters::count() {
  const MutexLock lock(mutex_);
  return letters_.size();
}

bool MemoryDeadLetters::remove(const DeadLetter& letter) {
  const MutexLock lock(mutex_);
  const auto entry = letters_.find(letter.id);
  if (entry == letters_.end()) return false;
  erase(entry);
  return true;
}

void MemoryDeadLetters::erase(Letters::iterator letter) {
  bytes_ -= size_of(letter->second);
  letters_.erase(letter);
}

}  // namespace busway
