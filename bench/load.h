#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <future>
#include <string>
#include <vector>

#include <busway/event.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/thread.h"
#include "bench/meter.h"
#include "tests/support/sample_events.h"

namespace busway::bench {

/// The work of one run. Busway and every baseline are given the same.
struct Load {
  enum class Kind : std::uint8_t {
    /// cost.sampled.
    cost,
    /// The nine live channels at random, from one publisher.
    mixed,
    /// `payload_bytes` of binary data, on `channels` channels at random.
    bytes,
  };

  Kind kind = Kind::cost;
  /// From all publishers together.
  std::int64_t events = 0;
  int publishers = 1;
  int subscribers = 1;
  /// At least 16.
  std::size_t payload_bytes = 100;
  int channels = 1;
  /// Each publisher waits until its event is confirmed before it makes the next.
  bool confirmed = false;
  /// When set, one publisher sends this many events a second, and the run measures latency.
  int rate = 0;

  [[nodiscard]] std::int64_t events_per_publisher() const { return events / publishers; }
  [[nodiscard]] std::int64_t total() const { return events_per_publisher() * publishers; }
};

/// The channels of a load of bytes, and which of them event `number` is on.
std::string channel_name(int channel);
constexpr int channel_of(std::uint64_t number, int channels) {
  return static_cast<int>((((number + 1) * 0x9E3779B97F4A7C15U) >> 32U) * channels >> 32U);
}

/// What each subscriber does with each event: decodes it, and checks that it is the next one.
class alignas(64) Checker {
 public:
  explicit Checker(const Load& load);

  void take(const Event& event, const CostSample& cost) {
    note(event, is_next(cost.output_tokens, cost.input_tokens) &&
                    cost.cost_micro_usd == cost.input_tokens * 3);
  }

  void take(const Event& event) {
    if (load_.kind == Load::Kind::mixed) {
      note(event, rig::number_in_sample(event, rig::channel_of_sample(seen_)) == seen_);
    } else if (load_.kind == Load::Kind::bytes) {
      const std::string_view bytes = event.payload_bytes();
      note(event, bytes.size() == load_.payload_bytes &&
                      is_next(load<std::int64_t>(&bytes[8]), load<std::int64_t>(bytes.data())));
    } else {
      event.decode(cost_);
      take(event, cost_);
    }
  }

  [[nodiscard]] std::int64_t missing() const { return load_.total() - seen_; }
  void require_all_in_order() const;
  /// When each event arrived. Kept only for a load with a rate.
  [[nodiscard]] const std::vector<Clock::time_point>& arrivals() const { return arrivals_; }

 private:
  bool is_next(std::size_t publisher, std::int64_t number) {
    return number == next_.at(publisher)++;
  }

  void note(const Event& event, bool is_right) {
    ++seen_;
    wrong_ += is_right && event.id().size() == 36 ? 0 : 1;
    if (load_.rate > 0) arrivals_.push_back(Clock::now());
  }

  Load load_;
  std::vector<std::int64_t> next_;
  CostSample cost_;
  std::int64_t seen_ = 0;
  std::int64_t wrong_ = 0;
  std::vector<Clock::time_point> arrivals_;
};

/// One run of a load: it makes the events, has a checker for each subscriber, and gives the result.
class Traffic {
 public:
  explicit Traffic(const Load& load);

  [[nodiscard]] Checker& checker(int subscriber) { return checkers_[subscriber]; }

  /// Starts the clock. Call it when every client is connected.
  void start();

  /// Builds one publisher's events afresh, and calls `publish(envelope, payload)` with each.
  template <class Function>
  void produce(int publisher, Function publish) const {
    const Envelope envelope{.tenant = "acme", .source = "gateway"};
    if (load_.kind == Load::Kind::cost) {
      for_each_number([&](std::int64_t i) { publish(envelope, rig::sample_cost(i, publisher)); });
    } else if (load_.kind == Load::Kind::mixed) {
      for_each_number([&](std::int64_t i) {
        rig::with_sample(rig::channel_of_sample(i), i,
                         [&](const Payload& payload) { publish(envelope, payload); });
      });
    } else {
      produce_bytes(publisher, envelope, publish);
    }
  }

  /// Throws unless every subscriber has had every event, in order. The figure is events a second.
  /// With a rate, the figures are the 50th, 99th and 99.9th percentiles of latency in microseconds,
  /// counted from when each event was due to be sent.
  [[nodiscard]] Sample finish() const;

 private:
  template <class Function>
  void for_each_number(Function use) const {
    for (std::int64_t i = 0, count = load_.events_per_publisher(); i < count; ++i) {
      if (load_.rate > 0) wait_until_due(i);
      use(i);
    }
  }

  template <class Function>
  void produce_bytes(std::int64_t publisher, Envelope envelope, Function& publish) const {
    std::string bytes(load_.payload_bytes, 'x');
    std::memcpy(&bytes[8], &publisher, sizeof publisher);
    for_each_number([&](std::int64_t i) {
      std::memcpy(bytes.data(), &i, sizeof i);
      envelope.type = channels_[channel_of(i, load_.channels)];
      publish(envelope, Bytes{.data = bytes});
    });
  }

  [[nodiscard]] Clock::time_point due(std::int64_t number) const;
  void wait_until_due(std::int64_t number) const;

  Load load_;
  std::vector<std::string> channels_;
  std::deque<Checker> checkers_;
  Meter meter_;
  Clock::time_point started_;
};

/// Runs a function on a named thread. The destructor waits for it.
class BackgroundTask {
 public:
  BackgroundTask(ThreadName name, std::function<void()> work) {
    std::packaged_task<void()> task(std::move(work));
    result_ = task.get_future();
    thread_ = start_thread(name, std::move(task));
  }

  /// Throws what the function threw.
  void wait() { result_.get(); }

 private:
  std::future<void> result_;
  std::jthread thread_;
};

/// Runs `work(i)` for each of `count` on a thread of its own, and waits. Throws what one threw.
void in_parallel(int count, const std::function<void(int)>& work);

/// Throws unless the run's own check holds.
void require_valid_run(bool holds, const std::string& otherwise);

}  // namespace busway::bench
