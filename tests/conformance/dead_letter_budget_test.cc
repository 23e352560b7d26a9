#include "tests/common/world.h"

namespace busway::test {

CONFORMANCE("one group's dead letters do not take the space for another's") {
  const auto bus = world.open({.close_timeout = 100ms, .dead_letter_bytes = mebibyte});
  Record seen;
  const auto reject_large = [&](const Event& event) {
    if (event.protobuf().size() > 1000) throw Reject("too large");
    seen.add(event.id());
  };
  const auto noisy = bus->subscribe({.name = "noisy", .channels = {"a"}}, reject_large);
  const auto quiet = bus->subscribe({.name = "quiet", .channels = {"b"}}, reject_large);
  for (int i = 0; i < 30; ++i) bus->publish(numbered(i, "a", 50'000));
  REQUIRE(eventually(
      [&] { return contains(noisy.stats().last_error, "dead letters of \"noisy\" fill"); }));
  const std::uint64_t before = noisy.stats().dead;

  for (int i = 0; i < 15; ++i) bus->publish(numbered(i, "b", 50'000));
  bus->publish(numbered(-1, "b"));
  CHECK(seen.reaches(1));
  CHECK(quiet.stats().dead == 15);
  CHECK(noisy.stats().dead == before);

  bus->purge_dead_letters({.subscriber = "noisy"});
  CHECK(eventually([&] { return noisy.stats().dead == 30; }));
}

CONFORMANCE("a subscriber without a group leaves no dead letters behind") {
  const auto bus = world.open();
  const auto reject = [](const Event&) { throw Reject("no"); };
  auto reader = bus->subscribe({}, reject);
  auto group = bus->subscribe({.name = "billing"}, reject);
  bus->publish(numbered(0));
  bus->wait_idle();
  CHECK(bus->dead_letter_count() == 2);
  reader.unsubscribe();
  group.unsubscribe();
  REQUIRE(bus->dead_letter_count() == 1);
  CHECK(bus->dead_letters().at(0).subscriber == "billing");
}

}  // namespace busway::test
