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

}  // namespace busway::test
