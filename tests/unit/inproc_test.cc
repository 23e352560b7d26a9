// What only the in-process binding does.

#include "tests/common/world.h"

namespace busway::test {

TEST_CASE("in process a shared queue drops only while every member asks for that") {
  const auto bus = open("inproc://", {.publish_timeout = 20ms, .logger = {}});
  Gate gate;
  const auto stuck = [&](const Event&) { gate.pass({}); };
  const auto lossy =
      bus->subscribe({.name = "n", .queue_events = 5, .when_full = WhenFull::drop}, stuck);
  const auto careful = bus->subscribe({.name = "n", .queue_events = 10}, stuck);
  bus->publish(numbered_range(0, 10));
  CHECK(thrown_by([&] { bus->publish(numbered(10)); }).code() == ErrorCode::full);
  REQUIRE(gate.reached(2));
  CHECK(bus->close(0ms).unhandled == 10);
  gate.open();
}

TEST_CASE("in process an unnamed subscriber leaves no dead letters behind") {
  const auto bus = open("inproc://");
  Gate gate;
  Record seen;
  auto subscription = bus->subscribe({}, gate.before(seen));
  bus->publish(numbered_range(0, 10));
  CHECK(subscription.unsubscribe(0ms).unhandled == 10);
  CHECK(bus->dead_letters().empty());
}

TEST_CASE("in process the oldest dead letters can be evicted on request") {
  const auto bus =
      open("inproc://", {.dead_letter_bytes = 35'000, .evict_dead_letters = true, .logger = {}});
  const auto subscription = bus->subscribe({}, [](const Event&) { throw Reject("no"); });
  for (int i = 0; i < 10; ++i) bus->publish(numbered(i, "a", 10'000));
  bus->wait_idle();
  const auto letters = bus->dead_letters();
  REQUIRE(letters.size() == 3);
  CHECK(letters[0].id == 8);
  static_assert(should_dead_letter(6, 6) && !should_dead_letter(5, 6) &&
                !should_dead_letter(999, 0));
}

TEST_CASE("in process a full queue blocks only the publishers of its own channels") {
  const auto bus = open("inproc://", {.publish_timeout = 50ms});
  Gate gate;
  Record seen;
  const auto stuck = bus->subscribe({.channels = {"slow"}, .tenant = "default", .queue_events = 5},
                                    gate.before(seen));
  Record witnessed;
  const auto witness = bus->subscribe({.channels = {"slow"}}, witnessed.ids());
  bus->publish(numbered_range(0, 5, "slow"));
  CHECK(thrown_by([&] { bus->publish(numbered(5, "slow")); }).code() == ErrorCode::full);
  bus->publish(numbered(6, "fast"));
  bus->publish({.id = "5", .type = "slow", .tenant = "other"}, Json{});
  gate.open();
  bus->wait_idle();
  // The refused event reached nobody.
  CHECK(witnessed.entries() == ids_of(0, 6));
}

TEST_CASE("in process a long run of events stops exactly at the smallest queue's bound") {
  const auto bus = open("inproc://", {.publish_timeout = 20ms});
  Gate gate;
  Record small;
  Record large;
  const auto first = bus->subscribe({.queue_events = 100}, gate.before(small));
  const auto second = bus->subscribe({}, large.ids());
  bus->publish(numbered_range(0, 100));
  CHECK(thrown_by([&] { bus->publish(numbered(100)); }).code() == ErrorCode::full);
  CHECK(first.stats().backlog == 100);
  gate.open();
  bus->wait_idle();
  CHECK(small.entries() == ids_of(0, 100));
  CHECK(large.entries() == ids_of(0, 100));
}

TEST_CASE(
    "in process events for different sets of subscribers stay in order for one that is in both") {
  const auto bus = open("inproc://");
  Record all;
  Record only_a;
  Record late;
  const auto first = bus->subscribe({}, all.ids());
  const auto second = bus->subscribe({.channels = {"a"}}, only_a.ids());
  Strings on_a;
  for (int run = 1, next = 0; run <= 40; next += run++) {
    bus->publish(numbered_range(next, next + run, run % 2 == 0 ? "a" : "b"));
    for (int i = 0; run % 2 == 0 && i < run; ++i) on_a.push_back(std::to_string(next + i));
  }
  const auto third = bus->subscribe({}, late.ids());
  bus->publish(numbered(820, "b"));
  bus->wait_idle();
  CHECK(all.entries() == ids_of(0, 821));
  CHECK(only_a.entries() == on_a);
  CHECK(late.entries() == ids_of(820, 821));
}

}  // namespace busway::test
