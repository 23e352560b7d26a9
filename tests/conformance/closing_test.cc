#include <thread>

#include "base/thread.h"
#include "tests/common/world.h"

namespace busway::test {

CONFORMANCE("wait_idle covers what handlers publish") {
  const auto bus = world.open();
  Record seen;
  const auto relay = [&](const char* to) {
    return [&, to](const Event& event) {
      seen.add(event.id());
      if (const int next = std::stoi(std::string(event.id())) + 1; next < 200) {
        bus->publish_async(numbered(next, to));
      }
    };
  };
  const auto ping = bus->subscribe({.channels = {"ping"}}, relay("pong"));
  const auto pong = bus->subscribe({.name = "pong", .channels = {"pong"}}, relay("ping"));
  bus->publish_async(numbered(0, "ping"));
  bus->wait_idle();
  CHECK(seen.entries() == ids_of(0, 200));
}

CONFORMANCE("wait_idle returns while others keep publishing") {
  const auto bus = world.open();
  std::atomic<int> handled = 0;
  std::atomic<int> published = 0;
  const auto subscription = bus->subscribe({}, [&](const Event&) { ++handled; });
  const std::jthread publisher = start_thread("test-publisher", [&](const std::stop_token& stop) {
    for (; !stop.stop_requested() && published < 2'000'000; ++published) bus->publish(numbered(0));
  });
  REQUIRE(eventually([&] { return published > 100; }));
  const int before = published;
  bus->wait_idle();
  CHECK(handled >= before);
}

CONFORMANCE("closing flushes and finishes what was accepted and is idempotent") {
  const auto bus = world.open();
  Record first;
  Record second;
  auto relay = bus->subscribe({.channels = {"first"}}, [&](const Event& event) {
    first.add(event.id());
    bus->publish_async({.id = event.id(), .type = "second"}, Json{});
  });
  auto last = bus->subscribe({.name = "last", .channels = {"second"}}, second.ids());
  CHECK(bus->state() == ConnectionState::connected);
  bus->publish_async(numbered_range(0, 10'000, "first"));
  CHECK(bus->close(30s).empty());
  CHECK(first.entries() == ids_of(0, 10'000));
  CHECK(second.entries() == ids_of(0, 10'000));

  CHECK(bus->close().empty());
  CHECK(bus->state() == ConnectionState::closed);
  CHECK(!relay.active());
  CHECK(last.unsubscribe().empty());
  CHECK(last.stats().handled == 10'000);
  const auto refused = thrown_by<PublishError>([&] { bus->publish_async(numbered(1)); });
  CHECK(refused.code() == ErrorCode::closed);
  CHECK(refused.failures().at(0).events.at(0).id() == "1");
  CHECK(thrown_by([&] { std::ignore = bus->subscribe({}, first.ids()); }).code() ==
        ErrorCode::closed);
}

CONFORMANCE("unsubscribing finishes what was accepted and then delivers nothing") {
  const auto bus = world.open();
  Record seen;
  Record witness;
  auto subscription = bus->subscribe({}, seen.ids());
  const auto other = bus->subscribe({}, witness.ids());
  bus->publish_async(numbered_range(0, 5000));
  CHECK(subscription.active());
  CHECK(subscription.unsubscribe().empty());
  CHECK(subscription.unsubscribe().empty());
  CHECK(!subscription.active());
  bus->publish(numbered(5000));
  bus->wait_idle();
  CHECK(seen.entries() == ids_of(0, 5000));
  CHECK(witness.size() == 5001);
}

CONFORMANCE("at its deadline closing fires the stop token and reports what is left") {
  const auto bus = world.open();
  Gate gate;
  const auto subscription =
      bus->subscribe({.name = "stuck"}, [&](const Event& event, const Delivery& delivery) {
        if (event.id() == "10") gate.pass(delivery);
      });
  for (int first = 0; first < 100; first += 25) bus->publish(numbered_range(first, first + 25));
  REQUIRE(gate.reached());
  const Stopwatch stopwatch;
  CHECK(bus->close(300ms).unhandled == 90);
  CHECK(stopwatch.elapsed() >= 300ms);
  CHECK(stopwatch.elapsed() < 8s);
  CHECK(bus->close().unhandled == 90);
  CHECK(subscription.stats().dead == 0);
}

CONFORMANCE("the events that a group left unfinished can still be received") {
  const auto bus = world.open();
  Gate gate;
  Record seen;
  auto stuck = bus->subscribe({.name = "n"}, gate.before(seen));
  bus->publish(numbered_range(0, 50));
  REQUIRE(gate.reached());
  CHECK(stuck.unsubscribe(100ms).unhandled == 50);
  REQUIRE(eventually([&] { return !stuck.active(); }));
  const auto next = bus->subscribe({.name = "n"}, seen.ids());
  bus->redrive();
  bus->wait_idle();
  CHECK(seen.entries() == ids_of(0, 50));
}

CONFORMANCE("a handler that ignores the stop token delays only the destructor") {
  const auto bus = world.open();
  Gate gate;
  std::atomic<bool> returned = false;
  std::optional subscription = bus->subscribe({}, [&](const Event&) {
    gate.pass({});
    returned = true;
  });
  bus->publish(numbered(0));
  REQUIRE(gate.reached());
  CHECK(subscription->unsubscribe(50ms).unhandled == 1);
  CHECK(!returned);
  const std::jthread opener = start_thread("test-opener", [&] { gate.open(); });
  subscription.reset();
  CHECK(returned);
}

CONFORMANCE("members that join and leave lose and repeat nothing") {
  const auto bus = world.open();
  Record seen;
  auto member = bus->subscribe({.name = "relay"}, seen.ids());
  const std::jthread publisher = start_thread("test-publisher", [&] {
    for (int first = 0; first < 5000; first += 10) {
      bus->publish(numbered_range(first, first + 10, first % 20 == 0 ? "a" : "b"));
    }
  });
  for (int turn = 1; turn <= 10; ++turn) {
    REQUIRE(seen.reaches(std::size_t{400} * turn));
    auto next = bus->subscribe({.name = "relay"}, seen.ids());
    member.unsubscribe(0ms);
    member = std::move(next);
  }
  REQUIRE(seen.reaches(5000));
  bus->wait_idle();
  CHECK(seen.sorted() == ids_of(0, 5000));
}

CONFORMANCE("members that keep failing leave their events to a later one") {
  const auto bus = world.open({.jetstream = {.events_per_frame = 5}});
  std::atomic<int> failures = 0;
  std::vector<Subscription> failing(3);
  for (Subscription& member : failing) {
    member = bus->subscribe(
        {.name = "n", .retry = {.max_attempts = 0, .backoff = 1ms, .max_backoff = 1ms}},
        [&](const Event&) {
          ++failures;
          throw std::runtime_error("not me");
        });
  }
  bus->publish(numbered_range(0, 50));
  REQUIRE(eventually([&] { return failures > 300; }));
  Record seen;
  const auto healthy = bus->subscribe({.name = "n"}, seen.ids());
  for (Subscription& member : failing) member.unsubscribe(0ms);
  bus->wait_idle();
  CHECK(seen.sorted() == ids_of(0, 50));
}

CONFORMANCE("ten threads subscribe and close at once") {
  const auto bus = world.open();
  Record seen;
  std::atomic<int> accepted = 0;
  const auto witness = bus->subscribe({}, seen.ids());
  {
    std::vector<std::jthread> users(10);
    for (std::jthread& user : users) {
      user = start_thread("test-subscriber", [&] {
        try {
          while (accepted < 30) {
            const auto subscription = bus->subscribe({.name = "brief"}, [](const Event&) {});
            bus->publish(numbered(0));
            ++accepted;
          }
        } catch (const Error& error) {
          CHECK(error.code() == ErrorCode::closed);
        }
        bus->close();
      });
    }
  }
  CHECK(std::ssize(seen.entries()) == accepted);
}

CONFORMANCE("a subscription may outlive its bus") {
  Record seen;
  auto bus = world.open();
  auto subscription = bus->subscribe({}, seen.ids());
  bus->publish_async(numbered(0));
  bus.reset();
  CHECK(seen.size() == 1);
  CHECK(!subscription.active());
  CHECK(subscription.stats().handled == 1);
  CHECK(subscription.unsubscribe().empty());
}

}  // namespace busway::test
