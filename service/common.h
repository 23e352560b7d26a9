#pragma once

#include <fmt/core.h>

#include <chrono>
#include <cstdint>
#include <string>

#include <busway/options.h>
#include <busway/receipt.h>

#include "base/clock.h"
#include "base/fail.h"
#include "base/text.h"
#include "bus/delivery/log.h"
#include "http/refusal.h"

// What every part of the service uses.
namespace busway::service {

using namespace std::chrono_literals;

using http::Refusal;

template <class... Arguments>
[[noreturn]] void forbid(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw Refusal(403, ErrorCode::invalid,
                fmt::format(format, std::forward<Arguments>(arguments)...));
}

template <class... Arguments>
void report(const Logger& logger, LogLevel level, fmt::format_string<Arguments...> format,
            Arguments&&... arguments) {
  log_line(logger, level, fmt::format(format, std::forward<Arguments>(arguments)...));
}

inline std::string describe_conflict(const Receipt& receipt) {
  return fmt::format("another event has its ID, at Seq {}", receipt.seq);
}

/// Stored times are Unix milliseconds, since they are compared across restarts and nodes.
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
