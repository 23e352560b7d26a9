#include <deque>

#include "tests/common/keyed_events.h"

namespace busway::test {

CONFORMANCE("members share a group's events and keep each key in order across channels") {
  const auto bus = world.open();
  KeyOrder order;
  std::array<Record, 3> shares;
  std::vector<Subscription> members;
  members.reserve(shares.size());
  for (Record& share : shares)
    members.push_back(bus->subscribe({.name = "n"}, order.handler(1ms, &share)));
  bus->publish(keyed_range(0, 1500, 20));
  bus->wait_idle();
  order.check(1500);
  CHECK(order.most_open() > 1);
  for (const Record& share : shares) CHECK(share.size() > 0);
}

CONFORMANCE("quick members with several workers keep each key in order") {
  const auto bus = world.open();
  KeyOrder order;
  const auto first = bus->subscribe({.name = "n", .workers = 2}, order.handler());
  const auto second = bus->subscribe({.name = "n", .workers = 3}, order.handler());
  for (const Event& event : keyed_range(0, 20'000, 100)) bus->publish_async(event);
  bus->wait_idle();
  order.check(20'000);
}

CONFORMANCE("batch handlers of several members keep each key in order") {
  const auto bus = world.open();
  KeyOrder order;
  const Handler handler = on_batch([&](std::span<const Event> events) {
    for (const Event& event : events) {
      order.begin(event);
      order.end(event);
    }
  });
  const auto first = bus->subscribe({.name = "n"}, handler);
  const auto second = bus->subscribe({.name = "n"}, handler);
  for (const Event& event : keyed_range(0, 10'000, 30)) bus->publish_async(event);
  bus->wait_idle();
  order.check(10'000);
}

CONFORMANCE("the key is what the key function returns") {
  const auto bus = world.open();
  KeyOrder order;
  const SubscribeOptions options{
      .name = "n", .workers = 2, .key = [](const Event&) { return "one"; }};
  const auto first = bus->subscribe(options, order.handler(1ms));
  const auto second = bus->subscribe(options, order.handler(1ms));
  bus->publish(keyed_range(0, 200, 50));
  bus->wait_idle();
  CHECK(order.handled.entries() == ids_of(0, 200));
  CHECK(order.most_open() == 1);
}

CONFORMANCE("events with an empty key go to whoever is free") {
  const auto bus = world.open();
  Gate gate;
  Record seen;
  std::vector<Subscription> members(3);
  for (Subscription& member : members) member = bus->subscribe({.name = "n"}, gate.before(seen));
  bus->publish(numbered_range(0, 3));
  CHECK(gate.reached(3));
  gate.open();
  bus->wait_idle();
  CHECK(seen.sorted() == ids_of(0, 3));
}

CONFORMANCE("a burst of slow jobs is shared event by event") {
  const auto bus = world.open();
  KeyOrder order;
  std::array<Record, 4> shares;
  std::vector<Subscription> members;
  members.reserve(shares.size());
  for (Record& share : shares)
    members.push_back(bus->subscribe({.name = "n"}, order.handler(100ms, &share)));
  bus->publish(keyed_range(0, 40, 40));
  bus->wait_idle();
  order.check(40);
  for (const Record& share : shares) CHECK(share.size() >= 7);
}

CONFORMANCE("load follows each member's pace") {
  const auto bus = world.open();
  KeyOrder order;
  Record slow;
  const auto first = bus->subscribe({.name = "n"}, order.handler(100ms, &slow));
  const auto second = bus->subscribe({.name = "n"}, order.handler(2ms));
  bus->publish(keyed_range(0, 300, 100));
  bus->wait_idle();
  order.check(300);
  CHECK(slow.size() > 0);
  CHECK(slow.size() < 75);
}

CONFORMANCE("an unordered group handles events of one key side by side") {
  const auto bus = world.open();
  Gate gate;
  Record seen;
  const auto first = bus->subscribe({.name = "n", .order = Order::none}, gate.before(seen));
  const auto second = bus->subscribe({.name = "n"}, gate.before(seen));
  bus->publish(keyed_range(0, 2, 1));
  CHECK(gate.reached(2));
  gate.open();
  bus->wait_idle();
  CHECK(seen.sorted() == ids_of(0, 2));
}

CONFORMANCE("a member that asks for order by key switches an unordered group") {
  const auto bus = world.open();
  KeyOrder order;
  const auto first = bus->subscribe({.name = "n", .order = Order::none}, order.handler(1ms));
  const auto second = bus->subscribe({.name = "n", .order = Order::by_key}, order.handler(1ms));
  bus->publish(keyed_range(0, 300, 2));
  bus->wait_idle();
  order.check(300);
}

CONFORMANCE("an event whose key function throws becomes a dead letter") {
  const auto bus = world.open();
  Record seen;
  const SubscribeOptions options{.name = "n", .key = [](const Event& event) {
                                   if (event.id() == "5") throw std::runtime_error("no account");
                                   return subject_key(event);
                                 }};
  const auto first = bus->subscribe(options, seen.ids());
  const auto second = bus->subscribe(options, seen.ids());
  bus->publish(keyed_range(0, 6, 2));
  bus->wait_idle();
  CHECK(seen.sorted() == ids_of(0, 5));
  const auto letters = bus->dead_letters();
  REQUIRE(letters.size() == 1);
  CHECK(letters[0].event.value_or(numbered(0)).id() == "5");
  check_mentions(letters[0].reason, {"key function", "no account"});
}

CONFORMANCE("a changed key function lets no event overtake a parked one") {
  const auto bus = world.open();
  BadKeys keys;
  auto old = bus->subscribe({.name = "n", .key = subject_key}, keys.handler());
  bus->publish(std::vector{keyed(0, "bad-1"), keyed(1, "bad-1")});
  REQUIRE(comes_to_park(*bus, "n", 2));
  const auto by_prefix = [](const Event& event) { return subject_key(event).substr(0, 3); };
  const auto changed = bus->subscribe({.name = "n", .key = by_prefix}, keys.handler());
  old.unsubscribe();
  bus->publish(std::vector{keyed(2, "bad-2"), keyed(3, "bad-1"), keyed(4, "good")});
  REQUIRE(keys.good.reaches(1));
  REQUIRE(comes_to_park(*bus, "n", 4));
  CHECK(keys.attempts.entries() == Strings{"0#1"});
  keys.is_repaired = true;
  CHECK(bus->retry_parked_key("n", "bad") == 4);
  bus->wait_idle();
  CHECK(keys.repaired.entries() == ids_of(0, 4));
}

CONFORMANCE("a changed key function lets no event overtake an open one") {
  const auto bus = world.open({.jetstream = {.ack_wait = 2s}});
  Gate gate;
  Record seen;
  const auto handler = [&](const Event& event, const Delivery& delivery) {
    if (event.id() == "0") gate.pass(delivery);
    seen.add(event.id());
  };
  auto old = bus->subscribe({.name = "n", .channels = {"b"}}, handler);
  const SubscribeOptions changed{
      .name = "n", .workers = 2, .key = [](const Event&) { return "one"; }};
  const auto second = bus->subscribe(changed, handler);
  const auto third = bus->subscribe(changed, handler);
  bus->publish(keyed(0, "x"));
  REQUIRE(gate.reached());
  old.unsubscribe(100ms);
  bus->publish(keyed(1, "y"));
  CHECK(!seen.reaches(1, 500ms));
  gate.open();
  bus->wait_idle();
  CHECK(seen.entries().at(0) == "0");
  CHECK(seen.has("1"));
}

CONFORMANCE("a parked event for which a changed key function throws becomes a dead letter") {
  const auto bus = world.open();
  BadKeys keys;
  auto old = bus->subscribe({.name = "n", .key = subject_key}, keys.handler());
  bus->publish(std::vector{keyed(0, "bad"), keyed(1, "bad")});
  REQUIRE(comes_to_park(*bus, "n", 2));
  const auto changed = bus->subscribe({.name = "n",
                                       .key =
                                           [](const Event& event) {
                                             if (event.id() == "1") throw Reject("no account");
                                             return subject_key(event);
                                           }},
                                      keys.handler());
  old.unsubscribe();
  REQUIRE(eventually([&] { return bus->dead_letter_count() == 1; }));
  check_mentions(bus->dead_letters().at(0).reason, {"key function", "no account"});
  CHECK(keys.attempts.entries() == Strings{"0#1"});
  bus->close(0ms);
}

CONFORMANCE("a lone member with one worker and no key holds later events behind a retry") {
  const auto bus = world.open();
  Record seen;
  const auto member =
      bus->subscribe({.name = "n"}, [&](const Event& event, const Delivery& delivery) {
        if (event.id() == "3" && delivery.attempt == 1) throw RetryAfter(1200ms);
        seen.add(event.id());
      });
  bus->publish(keyed_range(0, 100, 10));
  bus->wait_idle();
  CHECK(seen.entries() == ids_of(0, 100));
}

CONFORMANCE("a member that is left alone sees everything in order again") {
  const auto bus = world.open();
  Record seen;
  const auto handler = [&](const Event& event, const Delivery& delivery) {
    if (event.id().ends_with("03") && delivery.attempt == 1) throw RetryAfter(200ms);
    seen.add(event.id());
  };
  const auto member = bus->subscribe({.name = "n"}, handler);
  bus->subscribe({.name = "n"}, handler).unsubscribe();
  // On JetStream, the leader learns a moment later that the other member has left.
  int first = 0;
  CHECK(eventually([&] {
    first += 100;
    bus->publish(keyed_range(first, first + 100, 10));
    bus->wait_idle();
    return std::ranges::ends_with(seen.entries(), ids_of(first, first + 100));
  }));
}

CONFORMANCE("an exclusive group gives keyed events to one member and keeps their whole order") {
  const auto bus = world.open();
  KeyOrder order;
  Record standby_share;
  auto active = bus->subscribe({.name = "n", .exclusive = true}, order.handler(1ms));
  bus->publish(keyed_range(0, 10, 10));
  bus->wait_idle();
  const auto standby =
      bus->subscribe({.name = "n", .exclusive = true}, order.handler(1ms, &standby_share));
  bus->publish(keyed_range(10, 200, 10));
  bus->wait_idle();
  CHECK(standby_share.size() == 0);
  bus->publish(keyed_range(200, 400, 10));
  active.unsubscribe();
  bus->wait_idle();
  CHECK(order.handled.entries() == ids_of(0, 400));
}

CONFORMANCE("a key stays in order among members that list different channels") {
  const auto bus = world.open();
  KeyOrder order;
  Record of_a;
  Record of_b;
  const auto first = bus->subscribe({.name = "n", .channels = {"a"}}, order.handler({}, &of_a));
  const auto second = bus->subscribe({.name = "n", .channels = {"b"}}, order.handler({}, &of_b));
  bus->publish(keyed_range(0, 400, 10));
  bus->wait_idle();
  order.check(400);
  CHECK(of_a.size() == 200);
  CHECK(std::ranges::all_of(of_b.entries(),
                            [](const auto& id) { return std::stoi(id) / 10 % 2 == 1; }));
}

CONFORMANCE("joins and clean stops repeat nothing and wait for no timeout") {
  const auto bus = world.open();
  KeyOrder order;
  std::deque<Subscription> members;
  members.push_back(bus->subscribe({.name = "n"}, order.handler(2ms)));
  int published = 0;
  std::chrono::nanoseconds longest_pause{};
  std::jthread publisher([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const int first = std::exchange(published, published + 40);
      bus->publish(keyed_range(first, published, 25));
      const Stopwatch stopwatch;
      CHECK(order.handled.reaches(first + 1));
      longest_pause = std::max(longest_pause, stopwatch.elapsed());
    }
  });
  const auto let_it_work = [&] { REQUIRE(order.handled.reaches(order.handled.size() + 50)); };
  for (int round = 0; round < 4; ++round) {
    for (int i = 0; i < 2; ++i) {
      members.push_back(bus->subscribe({.name = "n"}, order.handler(2ms)));
      let_it_work();
    }
    members.pop_back();
    let_it_work();
    members.pop_front();
    let_it_work();
  }
  publisher = {};
  bus->wait_idle();
  order.check(published);
  // Waiting for a lease or for a silent member would take six seconds or more.
  CHECK(std::chrono::duration<double>(longest_pause).count() < 5);
}

CONFORMANCE("a member that joins with stop_after takes exactly that many events") {
  const auto bus = world.open();
  KeyOrder order;
  Record share;
  const auto first = bus->subscribe({.name = "n"}, order.handler(1ms));
  const auto second = bus->subscribe({.name = "n", .stop_after = 7}, order.handler({}, &share));
  bus->publish(keyed_range(0, 500, 20));
  bus->wait_idle();
  order.check(500);
  CHECK(share.size() == 7);
}

CONFORMANCE("the fencing token of a key never falls as members come and go") {
  const auto bus = world.open();
  std::mutex mutex;
  std::vector<std::uint64_t> tokens;
  const auto handler = [&](const Event&, const Delivery& delivery) {
    const std::scoped_lock lock(mutex);
    tokens.push_back(delivery.fencing_token);
  };
  Subscription member = bus->subscribe({.name = "n"}, handler);
  for (int i = 0; i < 4; ++i) {
    member = bus->subscribe({.name = "n"}, handler);
    bus->publish(keyed(i, "k"));
    bus->wait_idle();
  }
  const std::scoped_lock lock(mutex);
  CHECK(tokens.size() == 4);
  CHECK(std::ranges::is_sorted(tokens));
}

}  // namespace busway::test
