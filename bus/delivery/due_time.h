#pragma once

#include <chrono>
#include <variant>

namespace busway {

using WallTime = std::chrono::sys_time<std::chrono::nanoseconds>;

/// When a scheduled event is due: at a time, or a delay after the event is stored.
using DueTime = std::variant<WallTime, std::chrono::nanoseconds>;

inline WallTime resolve(const DueTime& due, WallTime stored) {
  const auto* delay = std::get_if<std::chrono::nanoseconds>(&due);
  return delay == nullptr ? std::get<WallTime>(due) : stored + *delay;
}

}  // namespace busway
