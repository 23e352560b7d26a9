#pragma once

#include <chrono>
#include <cstdint>

#include <busway/event.h>

#include "base/clock.h"

namespace busway::service {

using namespace std::chrono_literals;

/// Unix time in milliseconds. Stored times use it, because they are compared across restarts and
/// nodes.
using Millis = std::int64_t;

inline Millis now_millis() {
  return Time::now().to_chrono<std::chrono::milliseconds>().time_since_epoch().count();
}

inline Time time_of(Millis millis) {
  return std::chrono::sys_time<std::chrono::milliseconds>(std::chrono::milliseconds(millis));
}

inline Deadline deadline_of(Millis millis) {
  return deadline_after(std::chrono::milliseconds(millis - now_millis()));
}

}  // namespace busway::service
