
#include <busway/cloudevents.h>

#include "tests/common/keyed_events.h"
#include "tests/support/sample_events.h"

namespace busway::test {

CONFORMANCE("a batch handler gets what has arrived in order") {
  const auto bus = world.open();
  Gate gate;
  Record seen;
  std::atomic<int> calls = 0;
  const auto subscription = bus->subscribe(
      {.tenant = "default"}, on_batch([&](std::span<const Event> events, const Delivery& delivery) {
        gate.pass(delivery);
        ++calls;
        for (const Event& event : events) seen.add(event.id());
      }));
  for (int i = 0; i < 3000; ++i) {
    bus->publish_async(numbered(i, i % 2 == 0 ? "a" : "b"));
    bus->publish_async({.type = "a", .tenant = "other"}, Json{});
  }
  bus->flush();
  gate.open();
  bus->wait_idle();
  CHECK(seen.entries() == ids_of(0, 3000));
  CHECK(calls < 300);
  CHECK(subscription.stats().handled == 3000);
}

CONFORMANCE("only the bad event of a batch becomes a dead letter") {
  const auto bus = world.open();
  Record seen;
  const auto subscription = bus->subscribe({.retry = {.max_attempts = 2, .backoff = 0ms}},
                                           on_batch([&](std::span<const Event> events) {
                                             if (std::ranges::count(events, "99", &Event::id) > 0)
                                               throw std::runtime_error("bad");
                                             for (const Event& event : events) seen.add(event.id());
                                           }));
  std::vector<Event> events = numbered_range(0, 99);
  events.insert(events.begin() + 40, numbered(99));
  bus->publish(events);
  bus->wait_idle();
  CHECK(seen.entries() == ids_of(0, 99));
  const auto letters = bus->dead_letters();
  REQUIRE(letters.size() == 1);
  CHECK((letters[0].event == events[40]));
  CHECK(letters[0].attempts == 2);
}

CONFORMANCE("workers keep the order of each of sixteen keys") {
  const auto bus = world.open();
  std::array<Record, 16> seen;
  const auto key_of = [](const Event& event) { return std::stoul(std::string(event.id())) % 16; };
  const auto subscription =
      bus->subscribe({.retry = {.backoff = 1ms},
                      .workers = 4,
                      .key = [&](const Event& event) { return std::to_string(key_of(event)); }},
                     [&](const Event& event, const Delivery& delivery) {
                       if (event.id().ends_with("00") && delivery.attempt == 1)
                         throw std::runtime_error("again");
                       seen.at(key_of(event)).add(event.id());
                     });
  for (int i = 0; i < 8000; ++i) bus->publish_async(numbered(i, i % 3 == 0 ? "a" : "b"));
  bus->wait_idle();
  for (const Record& record : seen) {
    CHECK(record.size() == 500);
    CHECK(record.entries() == record.sorted());
  }
  CHECK(subscription.stats().handled == 8000);
}

CONFORMANCE("with batch_by_key a stuck key has no other key's events in its batch") {
  const auto bus = world.open();
  Gate gate;
  Record seen;
  const auto subscription =
      bus->subscribe({.workers = 2, .batch_by_key = true},
                     on_batch([&](std::span<const Event> events, const Delivery& delivery) {
                       if (events.front().subject() == "k0") gate.pass(delivery);
                       for (const Event& event : events) seen.add(event.id());
                     }));
  bus->publish(keyed_range(0, 1000, 10));
  CHECK(seen.reaches(900));
  gate.open();
  bus->wait_idle();
  CHECK(seen.sorted() == ids_of(0, 1000));
}

CONFORMANCE("workers run at the same time") {
  const auto bus = world.open();
  Gate gate;
  Record seen;
  const auto subscription = bus->subscribe({.workers = 4}, gate.before(seen));
  for (int i = 0; i < 4; ++i) {
    bus->publish(numbered(i));
    REQUIRE(gate.reached(i + 1));
  }
  gate.open();
  bus->wait_idle();
  CHECK(seen.sorted() == ids_of(0, 4));
}

CONFORMANCE("workers that are stopped midway lose and repeat nothing") {
  const auto bus = world.open();
  Gate gate;
  Record seen;
  auto first = bus->subscribe({.name = "n", .workers = 3},
                              [&](const Event& event, const Delivery& delivery) {
                                if (event.id() == "7") gate.pass(delivery);
                                seen.add(event.id());
                              });
  bus->publish(numbered_range(0, 40));
  REQUIRE(gate.reached());
  REQUIRE(seen.reaches(20));
  const auto second = bus->subscribe({.name = "n"}, seen.ids());
  first.unsubscribe(0ms);
  bus->wait_idle();
  CHECK(seen.sorted() == ids_of(0, 40));
}

CONFORMANCE("one member of an exclusive group works and a standby takes over in order") {
  const auto bus = world.open();
  Gate gate;
  Record first;
  Record second;
  const SubscribeOptions options{.name = "only", .exclusive = true};
  auto active = bus->subscribe(options, [&](const Event& event, const Delivery& delivery) {
    if (event.id() == "250") gate.pass(delivery);
    first.add(event.id());
  });
  const auto standby = bus->subscribe(options, second.ids());
  CHECK(thrown_by([&] { std::ignore = bus->subscribe({.name = "only"}, second.ids()); }).code() ==
        ErrorCode::conflict);
  for (int i = 0; i < 1000; ++i) {
    bus->publish_async(numbered(i, i % 3 == 0 ? "a" : "b"));
    if (i % 100 == 0) bus->flush();
  }
  REQUIRE(gate.reached());
  CHECK_THROWS_AS(bus->wait_idle(300ms), Error);
  CHECK(second.size() == 0);
  active.unsubscribe(0ms);
  bus->wait_idle();
  CHECK(first.entries() == ids_of(0, 250));
  CHECK(second.entries() == ids_of(250, 1000));
}

CONFORMANCE("repeats are dropped by ID within the window") {
  const auto bus = world.open();
  Record seen;
  Record plain;
  const auto careful =
      bus->subscribe({.repeats = Repeats::drop_by_id, .repeat_window = 3}, seen.ids());
  const auto usual = bus->subscribe({}, plain.ids());
  for (const int id : {0, 0, 1, 2, 0, 3, 0}) bus->publish_async(numbered(id));
  bus->publish({.id = "3", .type = "a", .tenant = "other"}, Json{});
  bus->wait_idle();
  CHECK(seen.entries() == Strings{"0", "1", "2", "3", "0", "3"});
  CHECK(careful.stats().dropped == 2);
  CHECK(plain.size() == 8);
}

CONFORMANCE("repeats are dropped by natural key") {
  const auto bus = world.open();
  Record seen;
  const auto subscription = bus->subscribe({.repeats = Repeats::drop_by_natural_key}, seen.ids());
  MetricSample metric{"lines", 1, {}, {}, "team", "t", rig::sample_time, {{"change", "added"}}};
  bus->publish({.id = "first"}, metric);
  metric.value = 2;
  metric.labels["project"] = "p";
  bus->publish({.id = "same fact"}, metric);
  bus->publish({.id = "other tenant", .tenant = "b"}, metric);
  metric.dimensions["change"] = "removed";
  bus->publish({.id = "other dimension"}, metric);
  bus->wait_idle();
  CHECK(seen.entries() == Strings{"first", "other tenant", "other dimension"});
}

CONFORMANCE("a redriven event is not dropped as a repeat") {
  const auto bus = world.open();
  Record seen;
  const auto subscription =
      bus->subscribe({.name = "n", .repeats = Repeats::drop_by_id}, [&](const Event& event) {
        seen.add(event.id());
        if (seen.size() == 1) throw Reject("not yet");
      });
  bus->publish(numbered(0));
  bus->wait_idle();
  bus->redrive();
  bus->wait_idle();
  CHECK(subscription.stats().handled == 1);
}

CONFORMANCE("a subscriber that drops events blocks no publisher and counts them") {
  const auto bus = world.open();
  Gate gate;
  Record seen;
  const auto subscription = bus->subscribe(
      {.name = "lossy", .queue_events = 20, .when_full = WhenFull::drop}, gate.before(seen));
  for (int i = 0; i < 1000; ++i) bus->publish_async(numbered(i, "test.event", 10'000));
  bus->flush();
  REQUIRE(eventually([&] { return subscription.stats().dropped == 980; }));
  gate.open();
  bus->wait_idle();
  CHECK(seen.entries() == ids_of(0, 20));
}

CONFORMANCE("stop_after ends a subscriber after exactly that many") {
  const auto bus = world.open();
  Record seen;
  const auto subscription =
      bus->subscribe({.stop_after = 25}, on_batch([&](std::span<const Event> events) {
                       for (const Event& event : events) seen.add(event.id());
                     }));
  bus->publish(numbered_range(0, 100));
  REQUIRE(eventually([&] { return !subscription.active(); }));
  CHECK(seen.entries() == ids_of(0, 25));
}

CONFORMANCE("a batch handler that asks for a later retry gets it") {
  const auto bus = world.open();
  Gate gate;
  std::optional<Stopwatch> since_asking;
  std::optional<bool> has_waited;
  const auto subscription =
      bus->subscribe({}, on_batch([&](std::span<const Event> events, const Delivery& delivery) {
                       gate.pass(delivery);
                       if (since_asking && !has_waited)
                         has_waited = since_asking->elapsed() >= 200ms;
                       if (since_asking || events.size() == 1) return;
                       since_asking.emplace();
                       throw RetryAfter(200ms, "busy");
                     }));
  bus->publish(numbered_range(0, 100));
  gate.open();
  bus->wait_idle();
  CHECK(has_waited == true);
}

CONFORMANCE("CloudEvents are repeats only when both source and id are the same") {
  const auto bus = world.open();
  Record seen;
  const auto subscription = bus->subscribe({.repeats = Repeats::drop_by_id},
                                           [&](const Event& event) { seen.add(event.source()); });
  for (const std::string source : {"/a", "/b", "/a"}) {
    bus->publish(cloudevents::from_json(R"({"specversion":"1.0","id":"1","type":"t","source":")" +
                                        source + "\"}"));
  }
  bus->wait_idle();
  CHECK(seen.entries() == Strings{"/a", "/b"});
}

}  // namespace busway::test
