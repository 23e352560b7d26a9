#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "base/clock.h"

namespace busway {

/// How many calls took how long.
struct DurationCounts {
  /// The upper bound of each bucket, in seconds. A last bucket has the longer calls.
  static constexpr std::array bounds{1e-6, 1e-5, 1e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025,
                                     0.05, 0.1,  0.25, 0.5,  1.0,  2.5,    5.0,  10.0, 30.0};

  std::array<std::uint64_t, bounds.size() + 1> calls{};
  double seconds = 0;

  DurationCounts& operator+=(const DurationCounts& other);
};

/// Collects DurationCounts. Thread-safe.
class DurationHistogram {
 public:
  void add(std::chrono::nanoseconds duration, std::uint64_t calls);
  [[nodiscard]] DurationCounts counts() const;

 private:
  std::array<std::atomic<std::uint64_t>, DurationCounts::bounds.size() + 1> calls_{};
  std::atomic<double> seconds_ = 0;
};

/// Chooses which of one thread's calls to time. Reading the clock takes longer than a quick call,
/// so while calls follow each other within microseconds, one that is timed stands for up to 256.
class CallSampler {
 public:
  /// Call this before each call. If it returns true, call `take` and time the call.
  [[gnu::always_inline]] bool is_due() { return --calls_left_ == 0; }
  /// Returns how many calls this one stands for.
  std::uint32_t take();

 private:
  std::uint32_t calls_left_ = 1;
  std::uint32_t interval_ = 1;
  std::uint32_t quick_samples_ = 0;
  Clock::time_point last_sample_;
};

/// Adds the time until its destruction to the histogram.
class TimedCall {
 public:
  TimedCall(DurationHistogram& histogram, std::uint32_t calls)
      : histogram_(histogram), calls_(calls) {}
  TimedCall(const TimedCall&) = delete;
  TimedCall& operator=(const TimedCall&) = delete;
  ~TimedCall() { histogram_.add(Clock::now() - start_, calls_); }

 private:
  DurationHistogram& histogram_;
  const std::uint32_t calls_;
  const Clock::time_point start_ = Clock::now();
};

}  // namespace busway
