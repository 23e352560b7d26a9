#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <stop_token>

namespace busway {

using Clock = std::chrono::steady_clock;
using Deadline = Clock::time_point;
/// Later than any other deadline. Deadline::max() would overflow, and end a wait at once, where the
/// C++ library converts it to the system clock.
inline constexpr Deadline no_deadline{std::chrono::years(150)};
/// Logic that depends on time reads it through this, so that a test can set it. Outside tests it is
/// `Clock::now`.
using ClockFunction = std::function<Clock::time_point()>;

/// The timeout is capped, so milliseconds::max() means "no timeout" and does not overflow.
inline Deadline deadline_after(std::chrono::milliseconds timeout) {
  return Clock::now() + std::min<std::chrono::milliseconds>(timeout, std::chrono::years(100));
}

/// The result is rounded up, and is negative once the deadline has passed.
inline std::chrono::milliseconds time_until(Deadline deadline) {
  return std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
}

/// Returns false if a stop was requested before the deadline.
inline bool sleep_until(Deadline deadline, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_until(lock, stop, deadline, [] { return false; });
  return !stop.stop_requested();
}

/// The deadline and the stop token of one call, which all its retries share.
struct CallContext {
  Deadline deadline;
  std::stop_token stop{};

  /// Whether the deadline has passed or a stop was requested.
  [[nodiscard]] bool spent() const { return stop.stop_requested() || Clock::now() >= deadline; }

  /// Waits before another try. Returns false if the call must give up instead.
  [[nodiscard]] bool pause(std::chrono::milliseconds time) const {
    return sleep_until(std::min(deadline, Clock::now() + time), stop) && !spent();
  }
};

}  // namespace busway
