#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <thread>

#include "base/clock.h"
#include "base/mutex.h"
#include "bindings/inproc/router.h"
#include "bus/delivery/admission.h"
#include "bus/delivery/event_schedule.h"

namespace busway::inproc {

/// Keeps scheduled events in memory, and publishes them from a thread that starts on first use.
class MemorySchedule final : public EventSchedule {
 public:
  /// The memory that waiting events may take, their bookkeeping included.
  static constexpr std::size_t max_bytes = 64 * mebibyte;

  MemorySchedule(Router& router, const BusOptions& options) : router_(router), options_(options) {}

  void add(std::span<const Event> events, const DueTime& due, const std::stop_token& stop) override;
  bool cancel(std::string_view id, std::string_view tenant) override;
  std::uint64_t count() override;

  /// Call it when the bus begins to close. Nothing is published after it has returned.
  void admit(Admission admission);

 private:
  /// Events with the same due time stay in the order of insertion.
  using Timeline = std::multimap<WallTime, Event>;
  /// An ID and a tenant, which point into an event of the timeline.
  using Identity = std::pair<std::string_view, std::string_view>;

  void wait_for_capacity(MutexLock& lock, const Event& event, const std::stop_token& stop)
      REQUIRES(mutex_);
  void erase(Timeline::iterator entry) REQUIRES(mutex_);
  void release_due_events(const std::stop_token& stop);
  bool try_publish(const Event& event, const std::stop_token& stop);

  Router& router_;
  const BusOptions& options_;
  Mutex mutex_;
  std::condition_variable_any earliest_changed_;
  std::condition_variable_any space_freed_;
  Admission admission_ GUARDED_BY(mutex_) = Admission::everyone;
  Timeline timeline_ GUARDED_BY(mutex_);
  std::multimap<Identity, Timeline::iterator> by_identity_ GUARDED_BY(mutex_);
  /// The event that is being published. It stays in the timeline until that has succeeded.
  const Event* releasing_ GUARDED_BY(mutex_) = nullptr;
  std::size_t bytes_ GUARDED_BY(mutex_) = 0;
  std::jthread thread_ GUARDED_BY(mutex_);
};

}  // namespace busway::inproc
