#include "bench/load.h"

#include <fmt/format.h>
#include <sys/prctl.h>

#include <stdexcept>

namespace busway::bench {

using namespace std::chrono_literals;

std::string channel_name(int channel) { return fmt::format("bench.c{:05}", channel); }

// The counts are padded so that two subscribers never share a cache line.
Checker::Checker(const Load& load) : load_(load), next_(load.publishers + 8) {
  if (load.rate > 0) arrivals_.reserve(load.total());
}

void Checker::require_all_in_order() const {
  require_valid_run(missing() == 0 && wrong_ == 0,
                    fmt::format("{} of {} events arrived, {} of them wrong or out of order", seen_,
                                load_.total(), wrong_));
}

Traffic::Traffic(const Load& load) : load_(load) {
  for (int i = 0; i < load.channels; ++i) channels_.push_back(channel_name(i));
  for (int i = 0; i < load.subscribers; ++i) checkers_.emplace_back(load);
}

void Traffic::start() {
  meter_ = {};
  started_ = Clock::now();
}

Clock::time_point Traffic::due(std::int64_t number) const {
  return started_ + 20ms + number * 1'000'000'000ns / load_.rate;
}

void Traffic::wait_until_due(std::int64_t number) const {
  // By default a sleep may run 50 µs over, which would count as latency.
  if (number == 0) prctl(PR_SET_TIMERSLACK, 1);
  std::this_thread::sleep_until(due(number));
}

Sample Traffic::finish() const {
  Sample sample = meter_.finish(load_.total());
  std::vector<double> latencies;
  for (const Checker& checker : checkers_) {
    checker.require_all_in_order();
    for (std::int64_t number = 0; const Clock::time_point arrival : checker.arrivals()) {
      latencies.push_back(double((arrival - due(number++)) / 1ns) / 1000);
    }
  }
  if (latencies.empty()) return sample;
  std::ranges::sort(latencies);
  sample.figures.clear();
  for (const std::size_t per_mille : {500, 990, 999}) {
    sample.figures.push_back(latencies[(latencies.size() - 1) * per_mille / 1000]);
  }
  return sample;
}

void in_parallel(int count, const std::function<void(int)>& work) {
  std::vector<BackgroundTask> tasks;
  tasks.reserve(count);
  for (int i = 0; i < count; ++i) tasks.emplace_back("bench-client", [&work, i] { work(i); });
  for (BackgroundTask& task : tasks) task.wait();
}

void require_valid_run(bool holds, const std::string& otherwise) {
  if (!holds) throw std::runtime_error("a run is void: " + otherwise);
}

}  // namespace busway::bench
