#include <deque>

#include <busway/admin.h>
#include <busway/busway.h>
#include <busway/schemas.h>

#include "base/uuid.h"
#include "bench/runs.h"
#include "tests/support/waiting.h"

namespace busway::bench {
namespace {

Subscription subscribe(Bus& bus, const Load& load, int number, Checker& checker) {
  const SubscribeOptions options{.name = "s" + std::to_string(number)};
  if (load.mixed) return bus.subscribe(options, [&](const Event& event) { checker.take(event); });
  return bus.subscribe<CostSample>(
      options, [&](const Event& event, const CostSample& cost) { checker.take(event, cost); });
}

std::shared_ptr<SchemaRegistry> hundred_schemas() {
  auto schemas = std::make_shared<SchemaRegistry>();
  for (int i = 0; i < 100; ++i)
    schemas->add({.type = "order." + std::to_string(i), .required = {"id"}});
  return schemas;
}

double run_on(const std::string& address, const Load& load, bool with_schemas) {
  std::deque<Checker> checkers(load.subscribers, Checker(load));
  const auto bus = open(address, {.schemas = with_schemas ? hundred_schemas() : nullptr});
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

double run_busway(const std::string& address, const Load& load, bool with_schemas) {
  if (address == "inproc://") return run_on(address, load, with_schemas);
  const std::string own = address + "bench-" + random_token();
  const double rate = run_on(own, load, with_schemas);
  Admin(own).erase_namespace();
  return rate;
}

}  // namespace busway::bench
