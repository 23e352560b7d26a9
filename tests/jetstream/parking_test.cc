// What a consumer group keeps on the server between its runs: its order, and its parked events.

#include "tests/common/keyed_events.h"
#include "tests/jetstream/jetstream_world.h"

namespace busway::test {
namespace {

struct ParkingWorld : JetStreamWorld {
  /// Runs the group "n" until it has parked all of the events, and stops it.
  void park(const std::vector<Event>& events) {
    BadKeys failing;
    auto member = bus->subscribe({.name = "n", .key = subject_key}, failing.handler());
    bus->publish(events);
    REQUIRE(comes_to_park(admin, "n", events.size()));
    member.unsubscribe(0ms);
  }

  [[nodiscard]] NameStatus status() { return admin.names().at(0); }

  std::unique_ptr<Bus> bus = open();
  Admin admin{address()};
  BadKeys keys;
};

}  // namespace

TEST_CASE_FIXTURE(ParkingWorld, "a group keeps its order until a member switches it") {
  const auto run_with = [&](std::optional<Order> order) {
    run({.name = "n", .order = order});
    return status().ordered;
  };
  CHECK(run_with({}));
  CHECK(!run_with(Order::none));
  CHECK(!run_with({}));
  CHECK(run_with(Order::by_key));
  CHECK(run_with({}));
}

TEST_CASE_FIXTURE(ParkingWorld, "a failure in the middle of a key's parked events is stored") {
  park({keyed(0, "bad"), keyed(1, "bad"), keyed(2, "bad"), keyed(3, "bad")});
  auto member = bus->subscribe({.name = "n", .key = subject_key}, [](const Event& event) {
    if (event.id() == "2") throw RetryAfter(1h, "the third fails");
  });
  bus->retry_parked_key("n", "bad");
  REQUIRE(comes_to_park(admin, "n", 2));
  member.unsubscribe(0ms);
  CHECK(admin.parked_keys("n").at(0).last_error == "the third fails");
}

TEST_CASE_FIXTURE(ParkingWorld, "parked events survive a restart of the group and of the server") {
  park({keyed(0, "bad"), keyed(1, "bad", "b"), keyed(2, "bad")});
  server().stop();
  server().start();
  CHECK(status().parked_keys == 1);
  CHECK(status().parked_events == 3);
  CHECK(status().backlog == 3);
  CHECK(status().last_error == "the account is locked");

  keys.is_repaired = true;
  const auto member = bus->subscribe({.name = "n"}, keys.handler());
  bus->publish(std::vector{keyed(3, "bad"), keyed(4, "good")});
  REQUIRE(keys.good.reaches(1));
  REQUIRE(comes_to_park(admin, "n", 4));
  CHECK(keys.attempts.size() == 0);
  CHECK(admin.retry_parked_key("n", "bad") == 4);
  bus->wait_idle();
  CHECK(keys.attempts.entries() == Strings{"0#2", "1#1", "2#1", "3#1"});
  CHECK(eventually([&] { return status().parked_events == 0 && status().last_error.empty(); }));
  CHECK(eventually([&] { return admin.streams().back().messages <= 1; }));
}

TEST_CASE_FIXTURE(ParkingWorld,
                  "a clean stop repeats no event that shares a frame with a parked one") {
  const SubscribeOptions options{.name = "n", .key = subject_key};
  std::vector<Event> events;
  events.reserve(400);
  for (int i = 0; i < 400; ++i) events.push_back(keyed(i, i % 4 == 0 ? "bad" : "good"));
  open()->publish(events);
  for (int i = 0; i < 3; ++i) {
    SubscribeOptions limited = options;
    limited.stop_after = 100;
    const auto member = bus->subscribe(limited, keys.handler());
    REQUIRE(eventually([&] { return !member.active(); }));
  }
  keys.is_repaired = true;
  const auto member = bus->subscribe(options, keys.handler());
  admin.retry_parked_key("n", "bad");
  bus->wait_idle();
  CHECK(sorted(joined(keys.good.entries(), keys.repaired.entries())) == ids_of(0, 400));
  CHECK(keys.repaired.entries() == keys.repaired.sorted());
}

TEST_CASE_FIXTURE(ParkingWorld, "an operator's action waits for a member when none is running") {
  park({keyed(0, "bad-1"), keyed(1, "bad-2"), keyed(2, "bad-3"), keyed(3, "bad-2")});
  CHECK(admin.retry_parked_key("n", "bad-1") == 1);
  CHECK(admin.dead_letter_parked_key("n", "bad-2") == 2);
  CHECK(admin.dead_letter_parked_key("n", "bad-4") == 0);
  keys.is_repaired = true;
  auto member = bus->subscribe({.name = "n"}, keys.handler());
  CHECK(comes_to_park(admin, "n", 1));
  CHECK(keys.attempts.entries() == Strings{"0#2"});
  CHECK(bus->dead_letter_count() == 2);
  member.unsubscribe(0ms);

  // It is carried out once.
  keys.is_repaired = false;
  member = bus->subscribe({.name = "n", .key = subject_key}, keys.handler());
  bus->publish(keyed(4, "bad-2"));
  CHECK(comes_to_park(admin, "n", 2));
  member.unsubscribe(0ms);
  member = bus->subscribe({.name = "n"}, keys.handler());
  bus->publish(keyed(5, "good"));
  CHECK(keys.good.reaches(1));
  CHECK(bus->dead_letter_count() == 2);
  member.unsubscribe(0ms);
}

TEST_CASE_FIXTURE(ParkingWorld,
                  "a key that changes between runs lets no event overtake a parked one") {
  park({keyed(0, "bad-1"), keyed(1, "bad-2"), keyed(2, "bad-1")});
  keys.is_repaired = true;
  const auto by_prefix = [](const Event& event) { return subject_key(event).substr(0, 3); };
  const auto member = bus->subscribe({.name = "n", .key = by_prefix}, keys.handler());
  bus->publish(std::vector{keyed(3, "bad-3"), keyed(4, "good")});
  REQUIRE(comes_to_park(admin, "n", 4));
  CHECK(keys.attempts.size() == 0);
  REQUIRE(admin.parked_keys("n").size() == 1);
  CHECK(admin.retry_parked_key("n", "bad") == 4);
  bus->wait_idle();
  CHECK(keys.repaired.entries() == ids_of(0, 4));
}

TEST_CASE_FIXTURE(ParkingWorld, "attempt counts are stored even when the budget is spent") {
  const SubscribeOptions options{.name = "n", .key = subject_key, .parked_bytes = 2500};
  auto member = bus->subscribe(options, keys.handler());
  for (int i = 0; i < 5; ++i) bus->publish(keyed(i, "bad", "a", 1000));
  REQUIRE(comes_to_park(admin, "n", 2));
  for (int attempts = 2; attempts <= 3; ++attempts) {
    admin.retry_parked_key("n", "bad");
    REQUIRE(eventually([&] { return admin.parked_keys("n").at(0).attempts == attempts; }));
  }
  member.unsubscribe(0ms);
  CHECK(status().backlog == 5);
  keys.is_repaired = true;
  member = bus->subscribe(options, keys.handler());
  admin.retry_parked_key("n", "bad");
  bus->wait_idle();
  CHECK(keys.attempts.entries() == Strings{"0#1", "0#2", "0#3", "0#4", "1#1", "2#1", "3#1", "4#1"});
}

TEST_CASE_FIXTURE(JetStreamWorld, "the stream is trimmed past parked events") {
  const auto bus = open_cramped();
  Admin admin(address());
  BadKeys keys;
  const auto member = bus->subscribe({.name = "n", .key = subject_key}, keys.handler());
  bus->publish(keyed(0, "bad"));
  for (int i = 1; i <= 300; ++i) bus->publish(keyed(i, "good", "a", 10'000));
  REQUIRE(keys.good.reaches(300));
  CHECK(admin.streams().at(0).first_sequence > 100);
  keys.is_repaired = true;
  CHECK(admin.retry_parked_key("n", "bad") == 1);
  bus->wait_idle();
  CHECK(keys.repaired.entries() == ids_of(0, 1));
}

TEST_CASE_FIXTURE(ParkingWorld, "events near the size limit reach a follower and can be parked") {
  const auto leader = bus->subscribe({.name = "n", .channels = {"other"}}, [](const Event&) {});
  const auto follower = bus->subscribe({.name = "n", .channels = {"a"}}, keys.handler());
  const std::string long_key = "bad" + std::string(200, 'k');
  for (int i = 0; i < 12; ++i)
    bus->publish(keyed(i, i % 2 == 0 ? long_key : "good", "a", 1'023'000));
  CHECK(keys.good.reaches(6));
  REQUIRE(comes_to_park(admin, "n", 6));
  keys.is_repaired = true;
  CHECK(admin.retry_parked_key("n", long_key) == 6);
  bus->wait_idle();
  CHECK(keys.repaired.entries() == Strings{"0", "2", "4", "6", "8", "10"});
  CHECK(follower.stats().handled == 12);
}

TEST_CASE_FIXTURE(ParkingWorld, "a key may be any bytes and longer than a NATS subject") {
  const std::string key = std::string("bad \xFF.*>\0\r\n", 11) + std::string(100'000, 'k');
  const auto member = bus->subscribe(
      {.name = "n", .key = [&](const Event&) { return std::string(key); }}, keys.handler());
  bus->publish(std::vector{keyed(0, "bad"), keyed(1, "bad", "a", 1'023'000)});
  REQUIRE(comes_to_park(admin, "n", 2));
  keys.is_repaired = true;
  CHECK(admin.retry_parked_key("n", admin.parked_keys("n").at(0).key) == 2);
  bus->wait_idle();
  CHECK(keys.repaired.entries() == ids_of(0, 2));
}

TEST_CASE_FIXTURE(ParkingWorld, "deleting a group deletes its parked events and counts them") {
  park({keyed(0, "bad"), keyed(1, "bad")});
  CHECK(admin.owed("n") == 2);
  CHECK(admin.delete_name("n") == 2);
  CHECK(run({.name = "n", .start = Start::Now()}).empty());
  CHECK(admin.parked_keys("n").empty());
  CHECK(status().parked_events == 0);
}

TEST_CASE_FIXTURE(ParkingWorld, "skipping a backlog discards its parked events and counts them") {
  park({keyed(0, "bad"), keyed(1, "bad")});
  CHECK(admin.skip_backlog("n") == 2);
  CHECK(status().parked_events == 0);
  bus->publish(keyed(2, "bad"));
  CHECK(run({.name = "n"}) == ids_of(2, 3));
}

TEST_CASE_FIXTURE(ParkingWorld, "dropping a channel discards its parked events and counts them") {
  auto member =
      bus->subscribe({.name = "n", .channels = {"a", "b"}, .key = subject_key}, keys.handler());
  bus->publish(std::vector{keyed(0, "bad", "a"), keyed(1, "bad", "b")});
  REQUIRE(comes_to_park(admin, "n", 2));
  member.unsubscribe(0ms);
  CHECK(admin.drop_channel("n", "a") == 1);
  CHECK(run({.name = "n", .channels = {"b"}}) == ids_of(1, 2));
}

}  // namespace busway::test
