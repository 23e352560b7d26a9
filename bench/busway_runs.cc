#include <fmt/format.h>

#include <busway/broker.h>
#include <busway/busway.h>

#include "bench/own_namespace.h"
#include "bench/runs.h"

namespace busway::bench {
namespace {

Subscription subscribe(Bus& bus, const Load& load, int number, Checker& checker) {
  const SubscribeOptions options{.name = "s" + std::to_string(number)};
  if (load.kind != Load::Kind::cost) {
    return bus.subscribe(options, [&](const Event& event) { checker.take(event); });
  }
  return bus.subscribe<CostSample>(
      options, [&](const Event& event, const CostSample& cost) { checker.take(event, cost); });
}

Sample drive(Bus& bus, const Load& load, Traffic& traffic) {
  traffic.start();
  in_parallel(load.publishers, [&](int publisher) {
    traffic.produce(publisher, [&](const Envelope& envelope, const Payload& payload) {
      if (load.confirmed) {
        bus.publish(envelope, payload);
      } else {
        bus.publish_async(envelope, payload);
      }
    });
  });
  bus.flush();
  bus.wait_idle(std::chrono::minutes(5));
  return traffic.finish();
}

// For a run that checks its events itself.
Sample drive(Bus& bus, Load load) {
  load.subscribers = 0;
  Traffic traffic(load);
  return drive(bus, load, traffic);
}

/// Checks one publisher's load of bytes channel by channel, each on any thread.
class ChannelChecker {
 public:
  explicit ChannelChecker(const Load& load) : load_(load), channels_(load.channels) {}

  void operator()(const Event& event) {
    const auto number = load<std::int64_t>(event.payload_bytes().data());
    Channel& channel = channels_[channel_of(number, load_.channels)];
    channel.in_order += number > std::exchange(channel.last, number) ? 1 : 0;
  }

  /// The subscriber listed this many of the channels, from the first on.
  void require_all_in_order(int listed) const {
    std::int64_t missing = 0;
    for (std::int64_t i = 0; i < load_.events; ++i) {
      missing += channel_of(i, load_.channels) < listed ? 1 : 0;
    }
    for (const Channel& channel : channels_) missing -= channel.in_order;
    require_valid_run(missing == 0, fmt::format("{} events are missing or out of order", missing));
  }

 private:
  struct alignas(64) Channel {
    std::int64_t last = -1;
    std::int64_t in_order = 0;
  };

  Load load_;
  std::vector<Channel> channels_;
};

Sample run_by_channel(const std::string& address, const Load& load, const SubscribeOptions& options,
                      int listed) {
  return in_own_namespace(address, [&](const std::string& own) {
    ChannelChecker checker(load);
    const auto bus = open(own);
    const Subscription subscription = bus->subscribe(options, std::ref(checker));
    Sample sample = drive(*bus, load);
    checker.require_all_in_order(listed);
    return sample;
  });
}

}  // namespace

Sample run_busway(const std::string& address, const Load& load, const BusOptions& options) {
  return in_own_namespace(address, [&](const std::string& own) {
    Traffic traffic(load);
    const auto bus = open(own, options);
    std::vector<Subscription> subscriptions;
    subscriptions.reserve(load.subscribers);
    for (int i = 0; i < load.subscribers; ++i) {
      subscriptions.push_back(subscribe(*bus, load, i, traffic.checker(i)));
    }
    Sample sample = drive(*bus, load, traffic);
    bus->close();
    return sample;
  });
}

Sample run_narrow_subscriber(const std::string& address, const Load& load) {
  return run_by_channel(address, load, {.name = "narrow", .channels = {channel_name(0)}}, 1);
}

Sample run_keyed_workers(const std::string& address, const Load& load) {
  const auto key = [](const Event& event) { return std::string(event.type()); };
  return run_by_channel(address, load, {.name = "keyed", .workers = 4, .key = key}, load.channels);
}

Sample run_broker(const std::string& address, const Load& load) {
  return in_own_namespace(address, [&](const std::string& own) {
    ChannelChecker checker(load);
    const auto bus = open(own);
    Broker broker(*bus);
    for (int i = 0; i < load.channels; ++i) {
      broker.add({fmt::format("t{}", i), {.type = channel_name(i)}, std::ref(checker)});
    }
    broker.subscribe();
    Sample sample = drive(*bus, load);
    checker.require_all_in_order(load.channels);
    return sample;
  });
}

Sample run_dead_letters(const std::string& address, const Load& load) {
  return in_own_namespace(address, [&](const std::string& own) {
    Checker stored(load);
    const auto bus = open(own, {.logger = [](LogLevel, std::string_view) {}});
    bus->on_dead_letter([&](const DeadLetter& letter) { stored.take(letter.event.value()); });
    const Subscription subscription =
        bus->subscribe({.name = "refusing"}, [](const Event&) { throw Reject("not wanted"); });
    Sample sample = drive(*bus, load);
    stored.require_all_in_order();
    return sample;
  });
}

}  // namespace busway::bench
