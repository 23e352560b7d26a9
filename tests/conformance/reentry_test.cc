#include <latch>

#include "tests/common/world.h"

namespace busway::test {

CONFORMANCE("a handler may subscribe and publish and unsubscribe") {
  const auto bus = world.open();
  Record seen;
  const auto outer = bus->subscribe({.channels = {"outer"}}, [&](const Event& event) {
    const auto inner = bus->subscribe({.channels = {"inner"}}, seen.ids());
    bus->publish({.id = event.id(), .type = "inner"}, Json{});
  });
  bus->publish(numbered_range(0, 3, "outer"));
  bus->wait_idle();
  CHECK(seen.entries() == ids_of(0, 3));
  CHECK(outer.stats().last_error.empty());
}

CONFORMANCE("a handler that unsubscribes itself gets no further event") {
  const auto bus = world.open();
  Record seen;
  std::atomic<std::uint64_t> left = 0;
  Subscription subscription;
  std::latch assigned(1);
  subscription = bus->subscribe({.name = "once"}, [&](const Event& event) {
    assigned.wait();
    seen.add(event.id());
    if (event.id() == "9") left = subscription.unsubscribe().unhandled;
  });
  bus->publish(numbered_range(0, 30));
  assigned.count_down();
  REQUIRE(eventually([&] { return !subscription.active(); }));
  CHECK(seen.entries() == ids_of(0, 10));
  CHECK(left == 20);
}

CONFORMANCE("two handlers may destroy each other's subscriptions") {
  const auto bus = world.open({.close_timeout = 1min});
  std::latch both_running(3);
  Record done;
  std::array<Subscription, 2> pair;
  for (const std::size_t i : {0U, 1U}) {
    pair.at(i) = bus->subscribe({}, [&, i](const Event&) {
      both_running.arrive_and_wait();
      pair.at(1 - i) = {};
      done.add("done");
    });
  }
  bus->publish(numbered(0));
  both_running.count_down();
  CHECK(done.reaches(2));
}

CONFORMANCE("a handler may close the bus") {
  const auto bus = world.open({.close_timeout = 1min});
  Record seen;
  Record closed;
  std::latch published(1);
  const auto other = bus->subscribe({}, seen.ids());
  const auto closer = [&](const Event&) {
    published.wait();
    bus->close();
    closed.add("closed");
  };
  const auto first = bus->subscribe({.channels = {"stop"}}, closer);
  const auto second = bus->subscribe({.name = "second", .channels = {"stop"}}, closer);
  bus->publish(numbered_range(0, 1000));
  bus->publish(numbered(1000, "stop"));
  published.count_down();
  REQUIRE(closed.reaches(2));
  CHECK(seen.entries() == ids_of(0, 1001));
  CHECK(bus->state() == ConnectionState::closed);
}

CONFORMANCE("a handler may close the bus while its group has another member") {
  const auto bus = world.open({.close_timeout = 2min});
  Record closed;
  std::latch published(1);
  const auto closer = [&](const Event&) {
    published.wait();
    bus->close();
    closed.add("closed");
  };
  const auto first = bus->subscribe({.name = "n"}, closer);
  const auto second = bus->subscribe({.name = "n"}, closer);
  bus->publish(numbered(0));
  published.count_down();
  CHECK(closed.reaches(1));
}

CONFORMANCE("a handler that destroys a subscription waits for the handler that it was blocking") {
  const auto bus = world.open_cramped({.publish_timeout = 2min});
  std::atomic<bool> flood_ended = false;
  Record seen;
  auto flooder = bus->subscribe({.channels = {"start"}}, [&](const Event&) {
    std::ignore = thrown_by([&] {
      for (int i = 0; i < 1000; ++i) bus->publish(numbered(i, "flood", 5000));
    });
    flood_ended = true;
  });
  Gate gate;
  const auto flooded = bus->subscribe(
      {.name = "flooded", .channels = {"flood"}, .queue_bytes = World::cramped_queue},
      [&](const Event& event, const Delivery& delivery) {
        if (event.id() != "0") return;
        gate.pass(delivery);
        flooder = {};
        seen.add(flood_ended ? "after" : "before");
      });
  bus->publish(numbered(0, "start"));
  REQUIRE(eventually([&] { return flooded.stats().publishers_blocked > 0s; }));
  gate.open();
  REQUIRE(seen.reaches(1));
  CHECK(seen.entries() == Strings{"after"});
}

CONFORMANCE("a handler may destroy the bus") {
  auto bus = world.open();
  std::latch published(1);
  const auto subscription = bus->subscribe({.name = "last"}, [&](const Event&) {
    published.wait();
    bus.reset();
  });
  bus->publish(numbered(0));
  published.count_down();
  REQUIRE(eventually([&] { return !subscription.active(); }));
  CHECK(subscription.stats().handled == 1);
}

CONFORMANCE("a handler that waits for idle is refused at once") {
  const auto bus = world.open();
  Record seen;
  const auto subscription =
      bus->subscribe({}, [&](const Event&) { seen.add(refusal_of([&] { bus->wait_idle(); })); });
  bus->publish(numbered(0));
  bus->wait_idle();
  CHECK(seen.has("cannot wait"));
}

CONFORMANCE("a handler that fills its own queue uses the reserved space and then fails at once") {
  const auto bus = world.open_cramped({.publish_timeout = 2min});
  Record seen;
  std::atomic<int> published = 0;
  std::atomic<ErrorCode> code = ErrorCode::invalid;
  const auto subscription = bus->subscribe(
      {.name = "echo", .queue_bytes = World::cramped_queue}, [&](const Event& event) {
        if (event.type() == "echo") {
          seen.add(event.id());
          return;
        }
        code = thrown_by([&] {
                 for (; published < 1000; ++published)
                   bus->publish(numbered(published, "echo", 5000));
               }).code();
      });
  bus->publish(numbered(0, "start"));
  bus->wait_idle();
  CHECK(code == ErrorCode::would_deadlock);
  CHECK(published > 180);
  CHECK(published < 230);
  CHECK(seen.entries() == ids_of(0, published));
}

CONFORMANCE("handlers that fill each other's queues do not deadlock") {
  const auto bus = world.open_cramped({.publish_timeout = 2min});
  Record seen;
  std::atomic<int> published = 0;
  std::atomic<int> refusals = 0;
  std::latch both_running(2);
  const auto flood = [&](const char* to) {
    return [&, to](const Event& event) {
      if (event.id() != "-1") {
        seen.add(event.id());
        return;
      }
      both_running.arrive_and_wait();
      try {
        for (int i = 0; i < 400; ++i, ++published) bus->publish(numbered(i, to, 5000));
      } catch (const Error& error) {
        CHECK(error.code() == ErrorCode::would_deadlock);
        ++refusals;
      }
    };
  };
  const auto options = [](const char* name) {
    return SubscribeOptions{.name = name, .channels = {name}, .queue_bytes = World::cramped_queue};
  };
  const auto a = bus->subscribe(options("a"), flood("b"));
  const auto b = bus->subscribe(options("b"), flood("a"));
  bus->publish(std::vector{numbered(-1, "a"), numbered(-1, "b")});
  bus->wait_idle(1min);
  CHECK(refusals > 0);
  CHECK(std::ssize(seen.entries()) == published);
}

CONFORMANCE("a pipeline of handlers under back pressure blocks and does not fail") {
  const auto bus = world.open_cramped();
  Record seen;
  const auto first = bus->subscribe(
      {.name = "first", .channels = {"in"}, .retry = {.max_attempts = 1}, .queue_events = 10},
      [&](const Event& event) { bus->publish({.id = event.id(), .type = "out"}, Json{}); });
  const auto second =
      bus->subscribe({.name = "second", .channels = {"out"}, .queue_events = 10}, seen.ids());
  for (int i = 0; i < 500; ++i) bus->publish_async(numbered(i, "in", 10'000));
  bus->wait_idle();
  CHECK(seen.entries() == ids_of(0, 500));
}

}  // namespace busway::test
