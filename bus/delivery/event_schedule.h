#pragma once

#include <cstdint>
#include <span>
#include <stop_token>
#include <string_view>

#include <busway/event.h>

#include "bus/delivery/due_time.h"

namespace busway {

/// Where a binding keeps scheduled events until they are due. Thread-safe.
class EventSchedule {
 public:
  EventSchedule() = default;
  EventSchedule(const EventSchedule&) = delete;
  EventSchedule& operator=(const EventSchedule&) = delete;
  virtual ~EventSchedule() = default;

  /// Stores events that have passed every check. Throws PublishError.
  virtual void add(std::span<const Event> events, const DueTime& due,
                   const std::stop_token& stop) = 0;
  /// As Bus::cancel_scheduled. The tenant is not empty.
  virtual bool cancel(std::string_view id, std::string_view tenant) = 0;
  [[nodiscard]] virtual std::uint64_t count() = 0;
};

}  // namespace busway
