#include "bus/delivery/durations.h"

#include <algorithm>
#include <utility>

namespace busway {

DurationCounts& DurationCounts::operator+=(const DurationCounts& other) {
  std::ranges::transform(calls, other.calls, calls.begin(), std::plus());
  seconds += other.seconds;
  return *this;
}

void DurationHistogram::add(std::chrono::nanoseconds duration, std::uint64_t calls) {
  const double seconds = std::chrono::duration<double>(duration).count();
  const auto& bounds = DurationCounts::bounds;
  calls_.at(std::ranges::lower_bound(bounds, seconds) - bounds.begin())
      .fetch_add(calls, std::memory_order_relaxed);
  seconds_.fetch_add(seconds * static_cast<double>(calls), std::memory_order_relaxed);
}

DurationCounts DurationHistogram::counts() const {
  DurationCounts counts{.seconds = seconds_};
  std::ranges::copy(calls_, counts.calls.begin());
  return counts;
}

std::uint32_t CallSampler::take() {
  constexpr auto quick = std::chrono::microseconds(50);
  constexpr std::uint32_t samples_per_step = 32;
  constexpr std::uint32_t most_quick_samples = 255 * samples_per_step;
  // The interval grows slowly, so that a short burst is timed call by call.
  const auto now = Clock::now();
  const bool is_quick = now - std::exchange(last_sample_, now) < quick;
  quick_samples_ =
      is_quick ? std::min(quick_samples_ + 1, most_quick_samples) : quick_samples_ / 4 * 3;
  calls_left_ = 1 + quick_samples_ / samples_per_step;
  return std::exchange(interval_, calls_left_);
}

}  // namespace busway
