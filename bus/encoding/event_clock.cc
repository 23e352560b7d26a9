#include "bus/encoding/event_clock.h"

#include <algorithm>
#include <cstdint>

namespace busway {

#ifdef __x86_64__

namespace {

// A few microseconds on any CPU. This bounds the error, even if the counter misbehaves.
constexpr std::uint64_t cycles_between_readings = 16'384;
// A reading of the system clock that takes more cycles than this was interrupted, so it cannot be
// used to calibrate the counter.
constexpr std::uint64_t longest_reading = 2048;
constexpr std::uint64_t scale = 1024;

struct ClockSample {
  std::uint64_t cycles;
  Time time;
  /// The rate between the last two readings, multiplied by `scale`. It is 0 if they were too far
  /// apart to give a rate.
  std::uint64_t nanos_per_cycle;
  Time last_answer;
};

constinit thread_local ClockSample sample{};

[[gnu::noinline]] Time read_clock() {
  const std::uint64_t begun = __builtin_ia32_rdtsc();
  const Time now = Time::now();
  const std::uint64_t cycles = __builtin_ia32_rdtsc();
  const std::uint64_t elapsed = cycles - sample.cycles;
  const bool is_close = elapsed >= cycles_between_readings &&
                        elapsed < 4 * cycles_between_readings &&
                        now.seconds() == sample.time.seconds() && now > sample.time;
  const std::uint64_t rate = is_close ? (now.nanos() - sample.time.nanos()) * scale / elapsed : 0;
  // Keep the older reading until enough cycles have passed to measure a rate from it.
  if (elapsed >= cycles_between_readings && cycles - begun <= longest_reading) {
    sample.cycles = cycles;
    sample.time = now;
    sample.nanos_per_cycle = rate <= scale ? rate : 0;
  }
  // The last estimate may have been slightly ahead of the system clock. Repeat it in that case, so
  // that the times of a thread's events do not go backwards.
  const bool ran_ahead = now < sample.last_answer &&
                         now.seconds() == sample.last_answer.seconds() &&
                         sample.last_answer.nanos() - now.nanos() < cycles_between_readings;
  if (!ran_ahead) sample.last_answer = now;
  return sample.last_answer;
}

}  // namespace

Time event_clock_now() {
  const std::uint64_t elapsed = __builtin_ia32_rdtsc() - sample.cycles;
  if (elapsed >= cycles_between_readings || sample.nanos_per_cycle == 0) return read_clock();
  const std::uint64_t nanos = sample.time.nanos() + elapsed * sample.nanos_per_cycle / scale;
  if (nanos > 999'999'999 || sample.last_answer.seconds() != sample.time.seconds())
    return read_clock();
  const Time now(sample.last_answer.seconds(),
                 std::max(sample.last_answer.nanos(), static_cast<std::uint32_t>(nanos)));
  sample.last_answer = now;
  return now;
}

#else

Time event_clock_now() { return Time::now(); }

#endif

}  // namespace busway
