// An embedded service on `inproc://` gives each consumer group every logged event, across restarts.

#include <fstream>

#include <busway/service.h>

#include "tests/common/crash.h"
#include "tests/common/keyed_events.h"
#include "tests/service/site.h"

namespace busway::test {
namespace {

struct EmbeddingProgram {
  [[nodiscard]] ServiceOptions options() const {
    return {.data = scratch.path("data"), .listen = "", .logger = nullptr};
  }
  static std::unique_ptr<Bus> open_bus() {
    return open("inproc://", {.close_timeout = 50ms, .logger = nullptr});
  }

  rig::Scratch scratch;
};

TEST_CASE_FIXTURE(EmbeddingProgram, "an embedded service's slow group misses nothing at a stop") {
  const std::string witness = scratch.path("handled");
  const auto handled = [&] { return lines_of(rig::read_file(witness)); };
  const auto run = [&](std::chrono::milliseconds pace, const std::function<void(Service&)>& work) {
    const auto bus = open_bus();
    const auto slow = bus->subscribe({.name = "slow"}, [&](const Event& event) {
      std::this_thread::sleep_for(pace);
      std::ofstream(witness, std::ios::app) << event.id() << '\n';
    });
    Service service(*bus, options());
    work(service);
  };
  bool is_killed = false;
  SUBCASE("a clean stop") {}
  SUBCASE("kill -9") { is_killed = true; }
  CHECK(is_killed == crashes([&] {
          run(50ms, [&](Service& service) {
            service.ingest(numbered_range(0, 200));
            if (eventually([&] { return handled().size() >= 8; }) && is_killed) crash();
          });
        }));
  CHECK(handled().size() < 200);
  run(0ms, [&](Service&) {
    CHECK(eventually([&] { return std::ranges::contains(handled(), "199"); }));
  });
  Strings all = handled();
  if (is_killed) {
    all = sorted(all);
    all.erase(std::ranges::unique(all).begin(), all.end());
  }
  CHECK(all == ids_of(0, 200));
}

TEST_CASE_FIXTURE(EmbeddingProgram,
                  "an embedded service's dead letters and parked keys are on disk") {
  BadKeys keys;
  const SubscribeOptions keyed_group{.name = "keyed", .workers = 2};
  {
    const auto bus = open_bus();
    const auto member = bus->subscribe(keyed_group, keys.handler());
    const auto picky = bus->subscribe({.name = "picky", .channels = {"b"}},
                                      [](const Event&) { throw Reject("no"); });
    // This key is parked in memory before there is a journal.
    bus->publish(keyed(100, "bad-early"));
    REQUIRE(comes_to_park(*bus, "keyed", 1));
    Service service(*bus, options());
    service.ingest(std::vector{keyed(0, "bad"), keyed(1, "bad"), keyed(2, "good", "b")});
    REQUIRE(comes_to_park(*bus, "keyed", 3));
    REQUIRE(eventually([&] { return bus->dead_letter_count() == 1 && keys.good.size() == 1; }));
  }
  keys.is_repaired = true;
  Record seen;
  const auto bus = open_bus();
  const auto member = bus->subscribe(keyed_group, keys.handler());
  const Service service(*bus, options());
  CHECK(bus->retry_parked_key("keyed", "bad") == 2);
  CHECK(bus->redrive() == 2);
  const auto picky = bus->subscribe({.name = "picky", .channels = {"b"}}, seen.ids());
  bus->wait_idle();
  CHECK(keys.repaired.sorted() == Strings{"0", "1", "100"});
  CHECK(seen.entries() == Strings{"2"});
}

TEST_CASE_FIXTURE(EmbeddingProgram, "a subscriber without a group holds back no logged event") {
  const auto bus = open_bus();
  Gate gate;
  Record stuck_seen;
  Record seen;
  const auto stuck = bus->subscribe({.queue_events = 2}, gate.before(stuck_seen));
  const auto group = bus->subscribe({.name = "n"}, seen.ids());
  Service service(*bus, options());
  service.ingest(numbered_range(0, 100));
  CHECK(seen.reaches(100));
  gate.open();
  bus->wait_idle();
  CHECK(stuck_seen.entries() == ids_of(0, 100));
}

TEST_CASE("an embedded service works on a bus in a folder") {
  World world(Binding::file);
  const rig::Scratch scratch;
  const auto bus = world.open();
  Record seen;
  const auto group = bus->subscribe({.name = "n", .channels = {"in"}}, seen.ids());
  Service service(*bus, {.data = scratch.path("data"), .listen = "", .logger = nullptr});
  const auto pulled = service.puller().subscribe({.name = "out", .channels = {"out"}}, seen.ids());
  service.ingest(numbered(0, "in"));
  bus->publish(numbered(1, "out"));
  REQUIRE(seen.reaches(2));
  CHECK(seen.sorted() == ids_of(0, 2));
}

}  // namespace
}  // namespace busway::test
