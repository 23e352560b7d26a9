#pragma once

#include <csignal>
#include <deque>
#include <map>
#include <optional>

#include "bench/orders.h"
#include "bench/runs.h"

namespace busway::bench {

/// Many processes of busway-bench-publisher, and the check of what their one subscriber receives.
class Fleet {
 public:
  /// Starts the clock once every process has connected.
  Fleet(std::vector<std::string> arguments, int processes, std::int64_t events_each)
      : events_(processes * events_each) {
    arguments.insert(arguments.begin(), sibling_program("busway-bench-publisher"));
    arguments.push_back(std::to_string(events_each));
    for (int i = 0; i < processes; ++i) publishers_.emplace_back(rig::Command{arguments});
    for (const rig::Process& publisher : publishers_) {
      require_valid_run(rig::eventually([&] { return !publisher.output().empty(); }),
                        "a publisher did not connect: " + publisher.errors());
    }
    meter_.emplace();
    for (const rig::Process& publisher : publishers_) publisher.signal(SIGUSR1);
  }

  void take(const Event& event) {
    in_order_ += Orders::count_in(event) == ++counts_[std::string(event.source())] ? 1 : 0;
  }
  [[nodiscard]] bool has_all() const { return in_order_ == events_; }

  [[nodiscard]] Sample finish() const {
    require_valid_run(has_all(), "events are missing or out of order");
    return meter_->finish(events_).figures[0];  // NOLINT(*-optional-access)
  }

 private:
  const std::int64_t events_;
  std::deque<rig::Process> publishers_;
  std::optional<Meter> meter_;
  std::map<std::string, std::uint32_t> counts_;
  std::atomic<std::int64_t> in_order_ = 0;
};

}  // namespace busway::bench
