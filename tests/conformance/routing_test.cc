#include <latch>

#include <busway/broker.h>
#include <busway/schemas.h>

#include "tests/common/world.h"
#include "tests/support/sample_events.h"

namespace busway::test {

CONFORMANCE("a bus that is given a registry checks every publish") {
  const auto schemas = std::make_shared<SchemaRegistry>();
  const auto bus = world.open({.schemas = schemas});
  Record seen;
  const auto subscription = bus->subscribe({}, seen.ids());
  bus->publish({.id = "0", .type = "order"}, Json{"{}"});
  schemas->add({.type = "order", .required = {"total"}});
  schemas->configure("ledger", {.durable = true});
  check_mentions(refusal_of([&] { bus->publish_async({.type = "order"}, Json{"{}"}); }),
                 {"order", "total"});
  CHECK(thrown_by([&] { bus->publish(numbered(9, "ledger")); }).code() ==
        ErrorCode::durable_channel);
  bus->publish({.id = "1", .type = "order"}, Json{R"({"total":1})"});
  bus->wait_idle();
  CHECK(seen.entries() == ids_of(0, 2));
}

CONFORMANCE("sinks run in parallel and the result counts them") {
  const auto bus = world.open();
  std::latch all_running(3);
  Record logged;
  const Collector collector;
  Broker broker(*bus, {.sink_timeout = 30s});
  for (const char* name : {"a", "b", "c"}) {
    broker.add({name, {}, [&](const Event&) { all_running.arrive_and_wait(); }});
  }
  broker.add({"keep", {}, collector});
  broker.add({"log", {}, log_sink(logged.lines())});
  broker.add({"fail", {}, failing_sink("out of order")});
  broker.add({"never", {.type = "other"}, failing_sink()});
  const Event event({.id = "the-id", .type = "order"}, Json{R"("private")"});
  CHECK((broker.route(event) == RouteResult{.matched = 6, .delivered = 5, .failed = 1}));
  CHECK((collector.events() == std::vector{event}));
  CHECK(logged.has("the-id"));
  CHECK(!logged.has("private"));
  const auto letters = bus->dead_letters();
  REQUIRE(letters.size() == 1);
  CHECK(letters[0].subscriber == "broker");
  CHECK(letters[0].reason == "trigger fail: out of order");
}

CONFORMANCE("each sink keeps its order, and sinks run in parallel when they must") {
  const auto bus = world.open();
  std::map<std::string, Collector> collectors;
  std::latch both_running(2);
  Broker broker(*bus, {.sink_timeout = 30s});
  for (const char* name : {"a", "b"}) {
    broker.add({name, {.type = name}, collectors[name]});
    broker.add({std::string("meet-") + name, {}, [&](const Event& event) {
                  if (event.id() == "1500") both_running.arrive_and_wait();
                }});
  }
  broker.subscribe();
  std::vector<Event> events;
  events.reserve(2000);
  for (int i = 0; i < 2000; ++i) events.push_back(numbered(i, i % 3 == 0 ? "a" : "b"));
  bus->publish(events);
  bus->wait_idle();
  for (const auto& [name, collector] : collectors) {
    std::vector<Event> own = events;
    std::erase_if(own, [&, &type = name](const Event& event) { return event.type() != type; });
    CHECK((collector.events() == own));
  }
  CHECK(bus->dead_letters().empty());
}

CONFORMANCE("a sink that waits for a retry keeps its order, and the others go on") {
  const auto bus = world.open();
  const Collector healthy;
  const Collector late;
  std::atomic<bool> is_up = false;
  Broker broker(*bus);
  broker.add({"late", {}, [&](const Event& event) {
                if (!is_up) throw std::runtime_error("not yet");
                late(event);
              }});
  broker.add({"healthy", {}, healthy});
  const std::vector<Event> events = numbered_range(0, 200);
  broker.subscribe({.retry = {.max_attempts = 0, .backoff = 5ms, .max_backoff = 5ms}});
  bus->publish(events);
  CHECK(eventually([&] { return healthy.events() == events; }));
  is_up = true;
  bus->wait_idle();
  CHECK((late.events() == events));
  CHECK(bus->dead_letters().empty());
}

TEST_CASE("inproc: a slow sink falls behind alone, up to the bound of its queue") {
  const auto bus = open("inproc://");
  Gate gate;
  const Collector healthy;
  const Collector slow;
  Broker broker(*bus, {.sink_timeout = 1h});
  broker.add({"slow", {}, [&](const Event& event) {
                gate.pass({});
                slow(event);
              }});
  broker.add({"healthy", {}, healthy});
  broker.subscribe({.queue_events = 100});
  const std::vector<Event> events = numbered_range(0, 150);
  for (std::size_t i = 0; i < 100; ++i) {
    bus->publish(events[i]);
    REQUIRE(eventually([&] { return healthy.events().size() == i + 1; }));
  }
  bus->publish(std::span(events).subspan(100));
  CHECK_THROWS_AS(bus->wait_idle(50ms), Error);
  CHECK(healthy.events().size() == 100);
  gate.open();
  bus->wait_idle();
  CHECK((slow.events() == events));
  CHECK((healthy.events() == events));
}

TEST_CASE("inproc: what a broker leaves in a sink's queue at its end becomes dead letters") {
  const auto bus = open("inproc://", {.close_timeout = 50ms, .logger = nullptr});
  const Collector healthy;
  {
    Broker broker(*bus);
    broker.add({"down", {}, failing_sink()});
    broker.add({"healthy", {}, healthy});
    broker.subscribe({.retry = {.max_attempts = 0}});
    for (int i = 0; i < 10; ++i) {
      bus->publish(numbered(i));
      REQUIRE(eventually([&] { return std::ssize(healthy.events()) == i + 1; }));
    }
  }
  Strings kept;
  for (const DeadLetter& letter : bus->dead_letters()) kept.emplace_back(letter.event->id());
  CHECK(sorted(kept) == ids_of(0, 10));
}

CONFORMANCE("a stuck sink costs one timeout and a redrive reaches it alone") {
  const auto bus = world.open();
  Gate gate;
  const Collector healthy;
  const Collector slow;
  Broker broker(*bus, {.sink_timeout = 2s});
  broker.add({"healthy", {}, healthy});
  broker.add({"slow", {}, [&](const Event& event) {
                gate.pass({});
                slow(event);
              }});
  broker.subscribe();
  const std::vector<Event> events = numbered_range(0, 50);
  bus->publish(events);
  bus->wait_idle();
  CHECK((healthy.events() == events));
  CHECK(bus->dead_letters().size() == 50);

  gate.open();
  REQUIRE(eventually([&] {
    bus->redrive();
    bus->wait_idle();
    return bus->dead_letters().empty();
  }));
  // The call that timed out did finish in the end.
  CHECK(slow.events().size() == 51);
  CHECK(std::ranges::count(slow.events(), events[49]) == 1);
  CHECK(healthy.events().size() == 50);
}

CONFORMANCE("a republished event has a derived ID and lists its triggers") {
  const auto bus = world.open();
  const auto elsewhere = open("inproc://");
  const Collector here;
  const Collector there;
  const auto first = bus->subscribe({.channels = {"spend"}}, here);
  const auto second = elsewhere->subscribe({}, there);
  Broker broker(*bus);
  broker.add({"rename", {.type = "cost.sampled"}, republish(*bus, "spend")});
  broker.add({"bridge", {.type = "cost.sampled"}, republish(*elsewhere)});
  broker.subscribe();
  const Event event({.tenant = "acme"}, rig::sample_cost(7));
  bus->publish(std::vector{event, event});
  bus->wait_idle();
  elsewhere->wait_idle();
  const Event renamed = here.events().at(0);
  const Event bridged = there.events().at(0);
  CHECK((renamed == here.events().at(1)));
  CHECK(renamed.id() != event.id());
  CHECK(renamed.id() != bridged.id());
  CHECK(renamed.tenant() == "acme");
  CHECK(renamed.metadata().at("buswaytriggers") == "rename");
  CHECK(renamed.payload_json() == event.payload_json());
  CHECK(bridged.as<CostSample>().input_tokens == 7);
  for (const char* type : {"cost.sampled", "audit.recorded", "work.x", "Cost.Sampled"}) {
    CHECK_THROWS_AS(republish(*bus, type), Error);
  }
}

CONFORMANCE("a loop or a ninth trigger makes a dead letter that is never forwarded") {
  const auto bus = world.open();
  const Collector forwarded;
  bus->on_dead_letter(forward_to(forwarded));
  Record types;
  const auto watcher = bus->subscribe({}, [&](const Event& event) { types.add(event.type()); });
  Broker broker(*bus);
  broker.add({"echo", {.type = "loop"}, republish(*bus)});
  for (int i = 0; i < 12; ++i) {
    broker.add({"t" + std::to_string(i),
                {.type = std::to_string(i)},
                republish(*bus, std::to_string(i + 1))});
  }
  broker.subscribe();
  bus->publish(numbered(0, "0"));
  bus->wait_idle();
  bus->publish(numbered(1, "loop"));
  bus->wait_idle();
  Strings expected = ids_of(0, 9);
  expected.insert(expected.end(), 2, "loop");
  CHECK(types.entries() == expected);
  const auto letters = bus->dead_letters();
  REQUIRE(letters.size() == 2);
  for (const DeadLetter& letter : letters) check_mentions(letter.reason, {"routing loop"});
  CHECK(forwarded.events().empty());
}

CONFORMANCE("wait_idle waits for a slow sink although later events arrive meanwhile") {
  const auto bus = world.open();
  const auto outside = [&] { bus->publish(numbered(1, "other")); };
  Record finished;
  Broker broker(*bus);
  broker.add({"slow", {.type = "work"}, [&](const Event& event) {
                // The sleeps are the sink's work. The event in between comes from no handler.
                std::this_thread::sleep_for(50ms);
                std::jthread(outside).join();
                std::this_thread::sleep_for(100ms);
                finished.add(event.id());
              }});
  broker.subscribe();
  bus->publish(numbered(0, "work"));
  bus->wait_idle();
  CHECK(finished.entries() == ids_of(0, 1));
}

CONFORMANCE("a dead letter is forwarded as a new event and only once") {
  const auto bus = world.open();
  bus->on_dead_letter(forward_to(republish(*bus, "alerts")));
  const Collector alerts;
  const auto watcher = bus->subscribe({.channels = {"alerts"}}, alerts);
  const auto hopeless =
      bus->subscribe({.name = "hopeless"}, [](const Event&) { throw Reject("no"); });
  bus->publish({.id = "small", .type = "order", .tenant = "acme"}, Json{"[17]"});
  bus->publish(numbered(1, "order", max_event_bytes - 200));
  bus->wait_idle();
  const std::vector<Event> events = alerts.events();
  REQUIRE(events.size() == 2);
  CHECK(events[0].tenant() == "acme");
  check_mentions(events[0].payload_json(),
                 {R"("subscriber":"hopeless")", R"("reason":"no")", R"("ID":"small")", "[17]"});
  CHECK(!contains(events[1].payload_json(), "\"event\""));
  CHECK(bus->dead_letters().size() == 4);
}

CONFORMANCE("a broker retries only the sinks that failed, as its subscription says") {
  const auto bus = world.open();
  Record calls;
  Broker broker(*bus);
  const auto add = [&](const std::string& name, int failures) {
    broker.add({name, {}, [&calls, name, failures](const Event&) mutable {
                  calls.add(name);
                  if (name == "rejecting") throw Reject("never");
                  if (failures-- > 0) throw std::runtime_error("not yet");
                }});
  };
  add("ok", 0);
  add("late", 2);
  add("broken", 9);
  add("rejecting", 0);
  broker.subscribe({.retry = {.max_attempts = 3, .backoff = 1ms}});
  bus->publish(numbered(0));
  bus->wait_idle();
  CHECK(calls.sorted() ==
        Strings{"ok", "late", "late", "late", "broken", "broken", "broken", "rejecting"});
  auto letters = bus->dead_letters();
  // Each sink goes at its own pace.
  std::ranges::sort(letters, {}, &DeadLetter::attempts);
  REQUIRE(letters.size() == 2);
  CHECK(letters[0].attempts == 1);
  CHECK(letters[1].attempts == 3);
  check_mentions(letters[1].reason, {"broken"});
}

}  // namespace busway::test
