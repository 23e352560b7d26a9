// A healthy consumer group beside one that is in trouble.

#include <busway/busway.h>

#include "bench/contenders.h"
#include "bench/orders.h"
#include "bench/own_namespace.h"

namespace busway::bench {
namespace {

enum class Trouble : std::uint8_t { none, absent, full_of_dead_letters };

// The stream is small, so that it is trimmed many times in a run. A refusal voids the run.
Sample run_beside_group(const std::string& address, Trouble trouble, std::int64_t events) {
  const auto bus = open(address, {.close_timeout = {},
                                  .dead_letter_bytes = mebibyte,
                                  .logger = [](LogLevel, std::string_view) {},
                                  .jetstream = {.stream_bytes = 64 * mebibyte}});
  Subscription neighbour = bus->subscribe({.name = "neighbour", .channels = {"rare"}},
                                          [](const Event&) { throw Reject("not wanted"); });
  if (trouble != Trouble::full_of_dead_letters) neighbour.unsubscribe();
  for (int i = 0; i < 30 && trouble != Trouble::none; ++i)
    bus->publish({.type = "rare"}, Bytes{.data = std::string(50'000, 'x')});
  if (trouble == Trouble::full_of_dead_letters) {
    require_valid_run(
        rig::eventually([&] { return neighbour.stats().last_error.contains("fill"); }),
        "the neighbour has not stopped");
  }
  std::atomic<std::int64_t> handled = 0;
  const Subscription healthy =
      bus->subscribe({.name = "healthy", .channels = {"order.*"}}, [&](const Event& event) {
        handled.store(handled.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
        if (Orders::count_in(event) == 1 && Orders::account_of(event) < 10)
          throw Reject("not wanted");
      });
  Orders orders;
  const Meter meter;
  for (std::int64_t i = 0; i < events; ++i) {
    orders.next([&](const Envelope& envelope, const Payload& payload) {
      bus->publish_async(envelope, payload);
    });
  }
  bus->flush();
  require_valid_run(rig::eventually([&] { return handled == events; }),
                    "the healthy group has stopped");
  Sample sample = meter.finish(events);
  bus->close();
  return sample;
}

}  // namespace

void add_bus_neighbour_cases(const Settings& settings, Cases& cases) {
  const auto add = [&](const char* name, const Address& address, Trouble trouble) {
    const auto beside = [&, events = settings.sized({}, 2e6).events](Trouble kind) -> Run {
      return [=] {
        return in_own_namespace(
            address(), [&](const std::string& own) { return run_beside_group(own, kind, events); });
      };
    };
    cases.push_back({name, "events/s", beside(trouble), {{"alone", beside(Trouble::none)}}, 0.8});
  };
  const Address server = settings.server();
  add("jetstream/neighbour/absent-group", server, Trouble::absent);
  add("jetstream/neighbour/dead-letters", server, Trouble::full_of_dead_letters);
  add("inproc/neighbour/dead-letters", in_process, Trouble::full_of_dead_letters);
}

}  // namespace busway::bench
