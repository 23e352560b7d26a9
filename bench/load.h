#pragma once

#include <cstdint>
#include <stdexcept>
#include <thread>
#include <vector>

#include <busway/event.h>

#include "tests/support/sample_events.h"

namespace busway::bench {

/// The work of one run. Busway and every baseline are given the same.
struct Load {
  /// From all publishers together.
  std::int64_t events = 0;
  int publishers = 1;
  int subscribers = 1;
  /// The nine live channels at random, from one publisher, instead of cost.sampled alone.
  bool mixed = false;

  [[nodiscard]] std::int64_t events_per_publisher() const { return events / publishers; }
  [[nodiscard]] std::int64_t total() const { return events_per_publisher() * publishers; }
};

/// Builds one publisher's events afresh, and calls `publish(envelope, payload)` with each.
template <class Function>
void produce(const Load& load, int publisher, Function publish) {
  for (std::int64_t i = 0; i < load.events_per_publisher(); ++i) {
    const Envelope envelope{.tenant = "acme", .source = "gateway"};
    if (load.mixed) {
      rig::with_sample(rig::channel_of_sample(i), i,
                       [&](const Payload& payload) { publish(envelope, payload); });
    } else {
      publish(envelope, rig::sample_cost(i, publisher));
    }
  }
}

/// Runs `work(i)` for each of `count` on a thread of its own, and waits.
template <class Function>
void in_parallel(int count, Function work) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int i = 0; i < count; ++i) threads.emplace_back(work, i);
}

/// What each subscriber does with each event: decodes it, and checks that it is the next one.
class alignas(64) Checker {
 public:
  explicit Checker(const Load& load) : load_(load), next_(load.publishers + padding) {}

  void take(const Event& event, const CostSample& cost) {
    const auto publisher = static_cast<std::size_t>(cost.output_tokens);
    note(event, cost.input_tokens == next_.at(publisher)++ &&
                    cost.cost_micro_usd == cost.input_tokens * 3);
  }

  void take(const Event& event) {
    if (load_.mixed) {
      note(event, rig::number_in_sample(event, rig::channel_of_sample(seen_)) == seen_);
    } else {
      event.decode(cost_);
      take(event, cost_);
    }
  }

  [[nodiscard]] bool has_all() const { return seen_ >= load_.total(); }

  void require_all_in_order() const {
    if (seen_ != load_.total() || wrong_ > 0) {
      throw std::runtime_error("a run is void: " + std::to_string(seen_) + " of " +
                               std::to_string(load_.total()) + " events arrived, " +
                               std::to_string(wrong_) + " of them wrong or out of order");
    }
  }

 private:
  // Keeps two subscribers' counts off one cache line.
  static constexpr int padding = 8;

  void note(const Event& event, bool is_right) {
    ++seen_;
    wrong_ += is_right && event.id().size() == 36 ? 0 : 1;
  }

  Load load_;
  std::vector<std::int64_t> next_;
  CostSample cost_;
  std::int64_t seen_ = 0;
  std::int64_t wrong_ = 0;
};

}  // namespace busway::bench
