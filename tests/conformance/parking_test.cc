#include "tests/common/keyed_events.h"

namespace busway::test {
namespace {

void check_only_the_failing_key_waits(Bus& bus, const SubscribeOptions& options, int member_count) {
  BadKeys keys;
  std::vector<Subscription> members(member_count);
  // The wait is too short for parking, unless the queue fills.
  for (Subscription& member : members) member = bus.subscribe(options, keys.handler(50ms));
  for (int i = 0; i < 1000; ++i)
    bus.publish_async(keyed(i, i % 100 == 0 ? "bad" : "k" + std::to_string(i % 7)));
  CHECK(keys.good.reaches(990));
  CHECK(std::ranges::all_of(keys.attempts.entries(),
                            [](const auto& call) { return call.starts_with("0#"); }));
  keys.is_repaired = true;
  bus.wait_idle();
  CHECK(keys.good.size() == 990);
  CHECK(keys.repaired.entries() ==
        Strings{"0", "100", "200", "300", "400", "500", "600", "700", "800", "900"});
}

const RetryPolicy for_ever{.max_attempts = 0};

}  // namespace

CONFORMANCE("with a key function a retry holds back only its own key") {
  check_only_the_failing_key_waits(*world.open(),
                                   {.name = "n", .retry = for_ever, .key = subject_key}, 1);
}

CONFORMANCE("with workers a retry holds back only its own key") {
  check_only_the_failing_key_waits(*world.open(), {.name = "n", .retry = for_ever, .workers = 2},
                                   1);
}

CONFORMANCE("with several members a retry holds back only its own key") {
  check_only_the_failing_key_waits(*world.open(), {.name = "n", .retry = for_ever}, 3);
}

CONFORMANCE("without a group a retry holds back only its own key") {
  check_only_the_failing_key_waits(*world.open(), {.retry = for_ever, .workers = 2}, 1);
}

CONFORMANCE("a member that joins frees the events that waited behind a lone member's retry") {
  const auto bus = world.open();
  BadKeys keys;
  const auto first = bus->subscribe({.name = "n"}, keys.handler());
  bus->publish(std::vector{keyed(0, "bad"), keyed(1, "good"), keyed(2, "bad")});
  REQUIRE(keys.attempts.reaches(1));
  const auto second = bus->subscribe({.name = "n"}, keys.handler());
  CHECK(keys.good.reaches(1));
  CHECK(comes_to_park(*bus, "n", 2));
  CHECK(keys.attempts.entries() == Strings{"0#1"});
  bus->close(0ms);
}

CONFORMANCE("parked events hold back neither the queue nor publishers and come back in order") {
  const auto bus = world.open_cramped();
  BadKeys keys;
  const auto member = bus->subscribe(
      {.name = "n", .queue_events = 100, .queue_bytes = World::cramped_queue, .workers = 2},
      keys.handler());
  // Each half is twice what the queue and the stream hold.
  for (int i = 0; i < 400; ++i) {
    bus->publish(std::vector{keyed(i, "bad", "a", 5000), keyed(1000 + i, "good", "b", 5000)});
  }
  REQUIRE(keys.good.reaches(400));
  REQUIRE(comes_to_park(*bus, "n", 400));
  keys.is_repaired = true;
  CHECK(bus->retry_parked_key("n", "bad") == 400);
  bus->publish(keyed(400, "bad"));
  bus->wait_idle();
  CHECK(keys.repaired.entries() == ids_of(0, 401));
  CHECK(comes_to_park(*bus, "n", 0));
}

CONFORMANCE("a key that fails with short waits is parked when its events fill the queue") {
  const auto bus = world.open();
  BadKeys keys;
  const auto member = bus->subscribe(
      {.name = "n", .retry = for_ever, .queue_events = 100, .workers = 2}, keys.handler(20ms));
  for (int i = 0; i < 1000; ++i) bus->publish_async(keyed(i, "bad"));
  bus->publish(keyed(1000, "good"));
  CHECK(keys.good.reaches(1));
  keys.is_repaired = true;
  bus->wait_idle();
  CHECK(keys.repaired.entries() == ids_of(0, 1000));
}

CONFORMANCE("a parked key is retried at its time until it becomes a dead letter") {
  const auto bus = world.open();
  Record calls;
  const auto member =
      bus->subscribe({.name = "n", .retry = {.max_attempts = 3}, .workers = 2},
                     [&](const Event& event, const Delivery& delivery) {
                       calls.add(std::string(event.id()) + '#' + std::to_string(delivery.attempt));
                       if (event.id() == "0") throw RetryAfter(1100ms, "locked");
                     });
  const Stopwatch stopwatch;
  bus->publish(keyed_range(0, 3, 1));
  CHECK(comes_to_park(*bus, "n", 3));
  bus->wait_idle();
  CHECK(stopwatch.elapsed() >= 2200ms);
  CHECK(calls.entries() == Strings{"0#1", "0#2", "0#3", "1#1", "2#1"});
  CHECK(bus->dead_letters().at(0).attempts == 3);
}

CONFORMANCE("a group waits when its budget for parked events is spent") {
  const auto bus = world.open({.jetstream = {.events_per_frame = 1}});
  BadKeys keys;
  const auto member = bus->subscribe(
      {.name = "n", .queue_events = 20, .workers = 2, .parked_bytes = 10'500}, keys.handler());
  const std::jthread publisher([&] {
    for (int i = 0; i < 200; ++i) bus->publish(keyed(i, "bad", "a", 950));
    bus->publish(keyed(200, "good"));
  });
  CHECK(comes_to_park(*bus, "n", 10));
  CHECK(!keys.good.reaches(1, 500ms));
  CHECK(member.stats().parked_events == 10);
  keys.is_repaired = true;
  CHECK(bus->retry_parked_key("n", "bad") == 10);
  CHECK(keys.good.reaches(1));
  bus->wait_idle();
  CHECK(keys.repaired.entries() == ids_of(0, 200));
}

CONFORMANCE("the RetryAfter waits of different keys run side by side") {
  const auto bus = world.open();
  Record seen;
  const auto member = bus->subscribe(
      {.name = "n", .key = subject_key}, [&](const Event& event, const Delivery& delivery) {
        if (delivery.attempt == 1)
          throw RetryAfter(std::stoi(std::string(event.id())) % 2 == 0 ? 500ms : 1500ms);
        seen.add(event.id());
      });
  bus->publish(keyed_range(0, 200, 200));
  // One after another, the waits would take 200 seconds.
  bus->wait_idle(20s);
  CHECK(seen.sorted() == ids_of(0, 200));
}

CONFORMANCE("every member's statistics show the group's parked keys and events") {
  const auto bus = world.open();
  BadKeys keys;
  std::vector<Subscription> members(2);
  for (Subscription& member : members) member = bus->subscribe({.name = "n"}, keys.handler());
  const Time start = Time::now();
  bus->publish(
      std::vector{keyed(0, "bad-1"), keyed(1, "bad-2"), keyed(2, "bad-1"), keyed(3, "good")});
  REQUIRE(comes_to_park(*bus, "n", 3));
  for (const Subscription& member : members) {
    CHECK(eventually(
        [&] { return member.stats().parked_events == 3 && member.stats().backlog == 3; }));
    CHECK(member.stats().parked_keys == 2);
    CHECK(eventually([&] { return member.stats().last_error == "the account is locked"; }));
  }
  const std::vector<ParkedKey> parked = bus->parked_keys("n");
  REQUIRE(parked.size() == 2);
  CHECK(parked[0].key == "bad-1");
  CHECK(parked[0].events == 2);
  CHECK(parked[0].attempts == 1);
  CHECK(parked[0].last_error == "the account is locked");
  const auto wait = parked[0].next_attempt.to_chrono<std::chrono::seconds>() -
                    start.to_chrono<std::chrono::seconds>();
  CHECK((wait > 59min && wait < 61min));
  CHECK(parked[1].key == "bad-2");
  bus->close(0ms);
}

CONFORMANCE("an operator retries one parked key now and the others stay") {
  const auto bus = world.open();
  BadKeys keys;
  const auto member = bus->subscribe({.name = "n", .key = subject_key}, keys.handler());
  bus->publish(std::vector{keyed(0, "bad-1"), keyed(1, "bad-1"), keyed(2, "bad-2")});
  REQUIRE(comes_to_park(*bus, "n", 3));
  CHECK(bus->retry_parked_key("n", "unknown") == 0);
  CHECK(bus->retry_parked_key("n", "bad-1") == 2);
  CHECK(eventually([&] { return bus->parked_keys("n").at(0).attempts == 2; }));
  keys.is_repaired = true;
  CHECK(bus->retry_parked_key("n", "bad-1") == 2);
  CHECK(comes_to_park(*bus, "n", 1));
  CHECK(keys.attempts.entries() == Strings{"0#1", "2#1", "0#2", "0#3", "1#1"});
  bus->close(0ms);
}

CONFORMANCE("an operator moves a parked key to the dead letters in order") {
  const auto bus = world.open();
  BadKeys keys;
  std::vector<Subscription> members(2);
  for (Subscription& member : members) member = bus->subscribe({.name = "n"}, keys.handler());
  for (int i = 0; i < 300; ++i) bus->publish_async(keyed(i, "bad"));
  REQUIRE(comes_to_park(*bus, "n", 300));
  CHECK(bus->dead_letter_parked_key("n", "bad") == 300);
  bus->wait_idle();
  const auto letters = bus->dead_letters();
  Strings ids;
  for (const DeadLetter& letter : letters)
    ids.emplace_back(letter.event.value_or(numbered(-1)).id());
  REQUIRE(ids == ids_of(0, 300));
  check_mentions(letters[0].reason, {"operator", "the account is locked"});
  CHECK(letters[0].attempts == 1);
  CHECK(keys.attempts.size() == 1);

  keys.is_repaired = true;
  CHECK(bus->redrive() == 300);
  bus->wait_idle();
  CHECK(keys.repaired.entries() == ids_of(0, 300));
}

CONFORMANCE("parked events and their attempt counts pass to the next leader") {
  const auto bus = world.open();
  BadKeys keys;
  auto leader = bus->subscribe({.name = "n", .key = subject_key}, keys.handler());
  bus->publish(std::vector{keyed(0, "bad"), keyed(1, "bad"), keyed(2, "good")});
  REQUIRE(comes_to_park(*bus, "n", 2));
  const auto next = bus->subscribe({.name = "n"}, keys.handler());
  const Stopwatch stopwatch;
  leader.unsubscribe();
  bus->publish(keyed(3, "good"));
  CHECK(keys.good.reaches(2));
  CHECK(stopwatch.seconds() < 5);
  keys.is_repaired = true;
  CHECK(bus->retry_parked_key("n", "bad") == 2);
  bus->wait_idle();
  CHECK(keys.attempts.entries() == Strings{"0#1", "0#2", "1#1"});
  CHECK(keys.good.entries() == ids_of(2, 4));
}

}  // namespace busway::test
