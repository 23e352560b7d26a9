#include "tests/common/world.h"

namespace busway::test {

TEST_CASE("on_dead_letter hears of the events that an in-process subscriber leaves at its end") {
  World world(Binding::inproc);
  const auto bus = world.open();
  Record heard;
  bus->on_dead_letter([&](const DeadLetter& letter) { heard.add(letter.event->id()); });
  Gate gate;
  Record seen;
  auto subscription = bus->subscribe({.name = "n"}, gate.before(seen));
  bus->publish(numbered_range(0, 5));
  REQUIRE(gate.reached());
  subscription.unsubscribe(0ms);
  subscription = {};
  CHECK(heard.entries() == ids_of(0, 5));
}

}  // namespace busway::test
