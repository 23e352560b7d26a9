#include "base/text.h"
#include "tests/common/keyed_events.h"

namespace busway::test {
namespace {

constexpr const char* some_trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

/// The value of the sample that has exactly this name and these labels, or -1.
double metric(Bus& bus, const std::string& sample) {
  const std::string text = bus.metrics();
  const std::size_t at = text.find("\nbusway_" + sample + ' ');
  return at == std::string::npos ? -1 : std::stod(text.substr(text.find("} ", at) + 2));
}

std::string trace_of(const Event& event) { return event.metadata()["traceparent"]; }

CONFORMANCE("the metrics count a group's events and retries and time its handler") {
  const auto bus = world.open();
  const auto handler = [](const Event& event, const Delivery& delivery) {
    if (event.id() == "1" && delivery.attempt == 1) throw RetryAfter(1ms);
    if (event.id() == "2") throw Reject("no");
    if (event.id() == "3") std::this_thread::sleep_for(30ms);
  };
  auto member = bus->subscribe({.name = R"(a"b)"}, handler);
  for (int i = 0; i < 5; ++i) bus->publish(numbered(i));
  bus->publish_async(numbered(5));
  bus->wait_idle();
  const std::string group = R"({group="a\"b")";
  CHECK(metric(*bus, "group_handled_total" + group + '}') == 5);
  CHECK(metric(*bus, "group_retries_total" + group + '}') == 1);
  CHECK(metric(*bus, "group_dead_letters_total" + group + '}') == 1);
  CHECK(metric(*bus, "group_handler_seconds_count" + group + '}') == 7);
  CHECK(metric(*bus, "group_handler_seconds_bucket" + group + R"(,le="0.025"})") < 7);
  CHECK(metric(*bus, "group_handler_seconds_sum" + group + '}') >= 0.03);
  CHECK(metric(*bus, R"(publish_seconds_count{call="publish"})") == 5);
  CHECK(metric(*bus, R"(publish_seconds_count{call="publish_async"})") == 1);

  // A counter must not fall when a member ends.
  member.unsubscribe();
  const auto other = bus->subscribe({}, [](const Event&) {});
  CHECK(metric(*bus, "group_handled_total" + group + '}') == 5);
  CHECK(metric(*bus, "group_members" + group + '}') == 0);
  CHECK(metric(*bus, R"(group_members{group=""})") == 1);
}

CONFORMANCE("the metrics show a backlog with its age and the parked keys") {
  const auto bus = world.open();
  Gate gate;
  Record seen;
  BadKeys keys;
  const auto slow = bus->subscribe({.name = "slow"}, gate.before(seen));
  const auto keyed_member = bus->subscribe({.name = "keyed", .key = subject_key}, keys.handler());
  for (int i = 0; i < 20; ++i) bus->publish(keyed(i, i < 3 ? "bad" : "good"));
  REQUIRE(gate.reached());
  CHECK(eventually([&] { return metric(*bus, R"(group_backlog_events{group="slow"})") == 20; }));
  CHECK(metric(*bus, R"(group_oldest_age_seconds{group="slow"})") > 0);
  CHECK(eventually([&] { return metric(*bus, R"(group_parked_events{group="keyed"})") == 3; }));
  CHECK(metric(*bus, R"(group_parked_keys{group="keyed"})") == 1);
  gate.open();
  CHECK(eventually([&] { return metric(*bus, R"(group_backlog_events{group="slow"})") == 0; }));
  bus->close(0ms);
}

TEST_CASE("calls that are too quick to time one by one are still counted") {
  const auto bus = open("inproc://");
  const auto member = bus->subscribe({.name = "n"}, [](const Event&) {});
  constexpr int events = 50'000;
  for (int i = 0; i < events; ++i) bus->publish({.type = "test.event"}, Json{"1"});
  bus->wait_idle();
  for (const char* sample :
       {R"(group_handler_seconds_count{group="n"})", R"(publish_seconds_count{call="publish"})"}) {
    CHECK(metric(*bus, sample) <= events);
    CHECK(metric(*bus, sample) > events - 256);
  }
}

CONFORMANCE("a trace passes from a handled event to those that its handler publishes") {
  const auto bus = world.open();
  Record seen;
  const auto reader = bus->subscribe({.channels = {"next"}}, [&](const Event& event) {
    seen.add(std::string(event.subject()) + ' ' + trace_of(event) + event.metadata()["tracestate"]);
    CHECK(!event.metadata().contains("other"));
  });
  const auto writer = bus->subscribe({.channels = {"first"}}, [&](const Event& event) {
    if (event.id() == "plain") {
      bus->publish({.type = "next", .subject = "none"}, Json{"1"});
      return;
    }
    bus->publish({.type = "next", .subject = "a"}, Json{"1"});
    bus->publish_async(Event({.type = "next", .subject = "b"}), [](const auto&) {});
    bus->publish_after(1ms, Event({.type = "next", .subject = "c"}));
    bus->publish({.type = "next", .subject = "own", .metadata = {{"traceparent", "x"}}}, Json{"1"});
  });
  const TextMap metadata{{"traceparent", some_trace}, {"tracestate", "k=v"}, {"other", "1"}};
  bus->publish({.type = "first", .metadata = metadata}, Json{"1"});
  bus->publish({.id = "plain", .type = "first"}, Json{"1"});
  REQUIRE(seen.reaches(5));
  const std::string passed = std::string(" ") + some_trace + "k=v";
  CHECK(seen.sorted() == sorted({"a" + passed, "b" + passed, "c" + passed, "none ", "own x"}));
}

CONFORMANCE("hooks surround each publish and each attempt") {
  Record calls;
  const auto ending = [&](const std::string& what) -> HookEnd {
    return [&calls, what](std::optional<std::string_view> failure) {
      calls.add(what + ' ' + std::string(failure.value_or("ok")));
    };
  };
  const auto on_publish = [&](const Event& event, TextMap& metadata) {
    metadata["traceparent"] = some_trace;
    return ending("publish " + std::string(event.id()));
  };
  const auto on_handle = [&](const Event& event, std::string_view group, int attempt) {
    CHECK(trace_of(event) == some_trace);
    return ending(std::string(group) + '#' + std::to_string(attempt));
  };
  const auto bus = world.open({.hooks = {on_publish, on_handle}});
  const auto plain = bus->subscribe({.name = "plain"}, [](const Event&, const Delivery& delivery) {
    if (delivery.attempt == 1) throw RetryAfter(1ms, "busy");
  });
  const auto batch = bus->subscribe({.name = "batch"}, on_batch([](std::span<const Event>) {}));
  const auto later =
      bus->subscribe({.name = "later", .retry = {.max_attempts = 1}},
                     on_async([](const Event&, Completion done) { done.fail("no"); }));
  bus->publish(numbered(7));
  bus->wait_idle();
  CHECK(calls.sorted() ==
        sorted({"batch#1 ok", "later#1 no", "plain#1 busy", "plain#2 ok", "publish 7 ok"}));
  bus->close();
  CHECK_THROWS_AS(bus->publish(numbered(8)), Error);
  check_mentions(calls.entries().back(), {"publish 8", "closed"});
}

CONFORMANCE("neither a hook that throws nor a trace that does not fit loses an event") {
  const auto on_publish = [](const Event& event, TextMap& metadata) -> HookEnd {
    if (event.id() == "0") throw std::runtime_error("the tracer is down");
    metadata["large"] = std::string(max_event_bytes, 'x');
    return [](std::optional<std::string_view>) { throw std::runtime_error("so is its end"); };
  };
  const auto on_handle = [](const Event&, std::string_view, int) -> HookEnd { throw Reject("no"); };
  const auto bus = world.open({.hooks = {on_publish, on_handle}});
  Record seen;
  const auto member = bus->subscribe({}, seen.ids());
  bus->publish(numbered_range(0, 2));
  bus->wait_idle();
  CHECK(seen.entries() == ids_of(0, 2));
  for (const char* part : {"the tracer is down", "so is its end", "without its trace"})
    CHECK(world.log.has(part));
}

}  // namespace
}  // namespace busway::test
