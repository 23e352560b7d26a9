#include "bindings/inproc/memory_schedule.h"

#include <busway/bus.h>

#include "base/thread.h"
#include "bus/delivery/log.h"

namespace busway::inproc {
namespace {

using std::chrono::system_clock;

std::size_t scheduled_size(const Event& event) {
  constexpr std::size_t map_node_bytes = 160;
  return event.protobuf().size() + sizeof(Event) + map_node_bytes;
}

}  // namespace

void MemorySchedule::add(std::span<const Event> events, const DueTime& due,
                         const std::stop_token& stop) {
  MutexLock lock(mutex_);
  const WallTime time = resolve(due, system_clock::now());
  try {
    for (; !events.empty(); events = events.subspan(1)) {
      wait_for_capacity(lock, events.front(), stop);
      if (!thread_.joinable() && admission_ == Admission::everyone) {
        thread_ = start_thread("busway-schedule",
                               [this](const std::stop_token& own) { release_due_events(own); });
      }
      const auto entry = timeline_.emplace(time, events.front());
      by_identity_.emplace(Identity(entry->second.id(), entry->second.tenant()), entry);
      bytes_ += scheduled_size(entry->second);
      if (entry == timeline_.begin()) earliest_changed_.notify_one();
    }
  } catch (const Error& error) {
    throw PublishError({{error.code(), error.what(), {events.begin(), events.end()}}});
  }
}

void MemorySchedule::wait_for_capacity(MutexLock& lock, const Event& event,
                                       const std::stop_token& stop) {
  const bool is_settled = space_freed_.wait_until(
      lock, stop, deadline_after(options_.publish_timeout), [&]() REQUIRES(mutex_) {
        return bytes_ + scheduled_size(event) <= max_bytes || !admits_caller(admission_, options_);
      });
  if (!admits_caller(admission_, options_)) fail(ErrorCode::closed, "the bus is closed");
  if (is_settled) return;
  if (stop.stop_requested()) fail(ErrorCode::cancelled, "the publish was cancelled");
  fail(ErrorCode::full, "scheduled events fill the {} MiB that a bus in process has for them",
       max_bytes / mebibyte);
}

bool MemorySchedule::cancel(std::string_view id, std::string_view tenant) {
  const MutexLock lock(mutex_);
  const WallTime now = system_clock::now();
  auto [next, last] = by_identity_.equal_range({id, tenant});
  bool in_time = next != last;
  while (next != last) {
    const Timeline::iterator entry = (next++)->second;
    if (entry->first <= now || &entry->second == releasing_) {
      in_time = false;
    } else {
      erase(entry);
    }
  }
  return in_time;
}

void MemorySchedule::erase(Timeline::iterator entry) {
  auto indexed = by_identity_.lower_bound({entry->second.id(), entry->second.tenant()});
  while (indexed->second != entry) ++indexed;
  by_identity_.erase(indexed);
  bytes_ -= scheduled_size(entry->second);
  timeline_.erase(entry);
  space_freed_.notify_all();
}

std::uint64_t MemorySchedule::count() {
  const MutexLock lock(mutex_);
  return timeline_.size();
}

void MemorySchedule::admit(Admission admission) {
  // It is joined after the lock is released.
  std::jthread ending;
  const MutexLock lock(mutex_);
  admission_ = admission;
  ending = std::move(thread_);
  space_freed_.notify_all();
}

void MemorySchedule::release_due_events(const std::stop_token& stop) {
  MutexLock lock(mutex_);
  while (earliest_changed_.wait(lock, stop, [&]() REQUIRES(mutex_) {
    return !timeline_.empty();
  }) && !stop.stop_requested()) {
    const auto entry = timeline_.begin();
    if (const WallTime due = entry->first; due > system_clock::now()) {
      earliest_changed_.wait_until(lock, stop, due, [&]() REQUIRES(mutex_) {
        return timeline_.empty() || timeline_.begin()->first < due;
      });
      continue;
    }
    releasing_ = &entry->second;
    lock.unlock();
    const bool published = try_publish(entry->second, stop);
    lock.lock();
    releasing_ = nullptr;
    if (published) erase(entry);
  }
}

bool MemorySchedule::try_publish(const Event& event, const std::stop_token& stop) {
  try {
    router_.publish(event, stop);
    return true;
  } catch (const Error& error) {
    if (sleep_until(Clock::now() + std::chrono::seconds(1), stop)) {
      log(options_, LogLevel::warning, "scheduled events are late: {}", error.what());
    }
    return false;
  }
}

}  // namespace busway::inproc
