#pragma once

#include "bindings/journal/appender.h"

namespace busway::journal {

/// Keeps scheduled events in the journal, and publishes them from a thread that starts when there
/// is one.
class StoredSchedule final : public EventSchedule {
 public:
  StoredSchedule(Storage& storage, Appender& appender);

  void add(std::span<const Event> events, const DueTime& due, const std::stop_token& stop) override;
  bool cancel(std::string_view id, std::string_view tenant) override;
  std::uint64_t count() override;

  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }
  /// Begins to publish the events that are stored already. Throws Error.
  void start();
  /// Call it when the bus begins to close. Nothing is published after it has returned.
  void admit(Admission admission);

 private:
  struct DueEvents {
    std::vector<std::uint64_t> ids;
    std::vector<Event> events;
    /// When the first of the others is due.
    std::optional<WallTime> next;
  };

  /// Stores as many of the events as fit, waits if none does, and returns how many.
  std::size_t add_some(std::span<const Event> events, const DueTime& due,
                       const std::stop_token& stop);
  DueEvents read_due();
  void release(const DueEvents& due, const std::stop_token& stop);
  void run(const std::stop_token& stop);

  Storage& storage_;
  Appender& appender_;
  std::atomic<std::uint64_t> bytes_;
  /// Held while events are found due or cancelled, so that none is both.
  std::mutex due_mutex_;

  Mutex mutex_;
  std::condition_variable_any added_;
  bool has_news_ GUARDED_BY(mutex_) = false;
  Admission admission_ GUARDED_BY(mutex_) = Admission::everyone;
  std::jthread thread_ GUARDED_BY(mutex_);
};

}  // namespace busway::journal
