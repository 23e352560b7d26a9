#include <deque>
#include <optional>

#include <busway/admin.h>
#include <busway/busway.h>

#include "base/uuid.h"
#include "bench/runs.h"
#include "tests/support/waiting.h"

namespace busway::bench {
namespace {

Subscription subscribe(Bus& bus, const Load& load, int number, Checker& checker) {
  SubscribeOptions options{.name = "s" + std::to_string(number)};
  if (load.mixed) return bus.subscribe(options, [&](const Event& event) { checker.take(event); });
  return bus.subscribe<CostSample>(
      options, [&](const Event& event, const CostSample& cost) { checker.take(event, cost); });
}

double run_on(const std::string& address, const Load& load) {
  std::deque<Checker> checkers(load.subscribers, Checker(load));
  const auto bus = open(address);
  std::vector<Subscription> subscriptions;
  subscriptions.reserve(load.subscribers);
  for (int i = 0; i < load.subscribers; ++i) {
    subscriptions.push_back(subscribe(*bus, load, i, checkers[i]));
  }
  const rig::Stopwatch stopwatch;
  in_parallel(load.publishers, [&](int publisher) {
    produce(load, publisher, [&](const Envelope& envelope, const Payload& payload) {
      bus->publish_async(envelope, payload);
    });
  });
  bus->flush();
  bus->wait_idle(std::chrono::minutes(5));
  const double seconds = stopwatch.seconds();
  bus->close();
  for (const Checker& checker : checkers) checker.require_all_in_order();
  return double(load.total()) / seconds;
}

}  // namespace

double run_busway(const std::string& address, const Load& load) {
  if (address == "inproc://") return run_on(address, load);
  const std::string own = address + "bench-" + random_token();
  const double rate = run_on(own, load);
  Admin(own).erase_namespace();
  return rate;
}

}  // namespace busway::bench
