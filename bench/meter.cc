#include "bench/meter.h"

#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <map>

namespace busway::bench {
namespace {

std::chrono::nanoseconds cpu_time() {
  std::chrono::microseconds total{};
  for (const auto who : {RUSAGE_SELF, RUSAGE_CHILDREN}) {
    rusage usage{};
    getrusage(who, &usage);
    for (const timeval& time : {usage.ru_utime, usage.ru_stime}) {
      total += std::chrono::seconds(time.tv_sec) + std::chrono::microseconds(time.tv_usec);
    }
  }
  return total;
}

}  // namespace

Meter::Meter() {
  // Return the memory that earlier runs freed, and reset the peak, so that it is not counted.
  malloc_trim(0);
  std::ofstream("/proc/self/clear_refs") << 5;
  cpu_at_start_ = cpu_time();
  stopwatch_ = {};
}

void Meter::await(std::initializer_list<rig::Process*> processes) {
  std::map<pid_t, std::uint64_t> peaks;
  const auto all_ended = [&] {
    bool ended = true;
    for (rig::Process* process : processes) {
      if (process->running()) {
        ended = false;
        try {
          peaks[process->id()] = rig::usage_of(process->id()).peak_bytes;
        } catch (const std::runtime_error&) {
          // The process has just ended, so keep the last reading.
          continue;
        }
      } else if (process->wait() != 0) {
        throw std::runtime_error("a program failed: " + process->errors());
      }
    }
    return ended;
  };
  if (!rig::eventually(all_ended, std::chrono::minutes(10))) {
    throw std::runtime_error("a program did not end in ten minutes");
  }
  for (const auto& [id, peak] : peaks) peak_of_children_ += peak;
}

Sample Meter::finish(std::int64_t events) const {
  Sample sample(double(events) / stopwatch_.seconds());
  sample.cpu_nanos_per_event = double((cpu_time() - cpu_at_start_).count()) / double(events);
  sample.peak_bytes =
      double(peak_of_children_ > 0 ? peak_of_children_ : rig::usage_of(getpid()).peak_bytes);
  return sample;
}

}  // namespace busway::bench
