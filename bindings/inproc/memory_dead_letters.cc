#include "bindings/inproc/memory_dead_letters.h"

namespace busway {
namespace {

std::uint64_t size_of(const DeadLetter& dead_letter) {
  return sizeof dead_letter + (dead_letter.event ? dead_letter.event->protobuf().size() : 0) +
         dead_letter.subscriber.size() + dead_letter.reason.size() +
         dead_letter.original_subject.size();
}

}  // namespace

void MemoryDeadLetters::add(DeadLetter& dead_letter, std::string_view /*token*/,
                            const std::stop_token& /*stop*/) {
  if (dead_letter.event) dead_letter.original_subject = dead_letter.event->type();
  const std::uint64_t size = size_of(dead_letter);
  const std::string& subscriber = dead_letter.subscriber;
  const MutexLock lock(mutex_);
  // The budget can be passed by one dead letter, if that alone is larger than the budget.
  while (by_subscriber_[subscriber].bytes + (size > budget_ ? 0 : size) > budget_) {
    if (!evict_oldest_) refuse_dead_letter(subscriber, budget_);
    erase(*by_subscriber_[subscriber].ids.begin());
  }
  dead_letter.id = ++last_id_;
  Usage& usage = by_subscriber_[subscriber];
  usage.bytes += size;
  usage.ids.insert(dead_letter.id);
  by_id_.emplace(dead_letter.id, dead_letter);
}

std::optional<DeadLetter> MemoryDeadLetters::next(std::uint64_t after,
                                                  std::string_view subscriber) {
  const MutexLock lock(mutex_);
  if (subscriber.empty()) {
    const auto entry = by_id_.upper_bound(after);
    return entry == by_id_.end() ? std::nullopt : std::optional(entry->second);
  }
  const auto usage = by_subscriber_.find(subscriber);
  if (usage == by_subscriber_.end()) return {};
  const auto id = usage->second.ids.upper_bound(after);
  return id == usage->second.ids.end() ? std::nullopt : std::optional(by_id_.at(*id));
}

bool MemoryDeadLetters::contains(std::uint64_t id) {
  const MutexLock lock(mutex_);
  return by_id_.contains(id);
}

std::uint64_t MemoryDeadLetters::last_id() {
  const MutexLock lock(mutex_);
  return last_id_;
}

std::uint64_t MemoryDeadLetters::count() {
  const MutexLock lock(mutex_);
  return by_id_.size();
}

bool MemoryDeadLetters::remove(const DeadLetter& dead_letter) {
  const MutexLock lock(mutex_);
  return erase(dead_letter.id);
}

bool MemoryDeadLetters::erase(std::uint64_t id) {
  const auto entry = by_id_.extract(id);
  if (!entry) return false;
  const auto usage = by_subscriber_.find(entry.mapped().subscriber);
  usage->second.bytes -= size_of(entry.mapped());
  usage->second.ids.erase(id);
  if (usage->second.ids.empty()) by_subscriber_.erase(usage);
  return true;
}

}  // namespace busway
