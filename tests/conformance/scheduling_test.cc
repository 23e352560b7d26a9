#include <future>
#include <set>

#include "tests/common/world.h"

namespace busway::test {
namespace {

Time time_from_now(std::chrono::milliseconds delay) {
  return std::chrono::system_clock::now() + delay;
}

}  // namespace

CONFORMANCE("a scheduled event arrives unchanged and not before its time") {
  const auto bus = world.open();
  std::promise<std::pair<Event, Time>> arrival;
  const auto subscription =
      bus->subscribe({}, [&](const Event& event) { arrival.set_value({event, Time::now()}); });
  const Event event({.type = "trial.ends", .tenant = "acme", .metadata = {{"a", "b\nc"}}},
                    Bytes{"image/png", std::string_view("\n\0\xFF", 3)});
  const Time due = time_from_now(400ms);
  SUBCASE("at a time") { bus->publish_at(due, event); }
  SUBCASE("after a delay") { bus->publish_after(400ms, event); }
  auto future = arrival.get_future();
  REQUIRE(future.wait_for(30s) == std::future_status::ready);
  const auto [received, time] = future.get();
  CHECK(received.protobuf() == event.protobuf());
  CHECK((time >= due));
  CHECK(eventually([&] { return bus->scheduled_count() == 0; }));
}

CONFORMANCE("scheduled events arrive in the order of their times and then of scheduling") {
  const auto bus = world.open();
  Record seen;
  const auto subscription = bus->subscribe({}, seen.ids());
  bus->publish_after(max_schedule_delay, numbered(-1));
  const Time later = time_from_now(1500ms);
  bus->publish_at(later, numbered_range(1, 700, "a"));
  bus->publish_at(later, numbered_range(700, 1200, "b"));
  bus->publish_at(Time::parse("1500-01-01T00:00:00Z"), numbered(0));
  REQUIRE(seen.reaches(1200));
  CHECK(seen.entries() == ids_of(0, 1200));
  CHECK(eventually([&] { return bus->scheduled_count() == 1; }));
}

CONFORMANCE("the largest events can be scheduled") {
  const auto bus = world.open();
  Record seen;
  const auto subscription = bus->subscribe({}, seen.ids());
  std::vector<Event> events;
  events.reserve(8);
  for (int i = 0; i < 8; ++i) events.push_back(numbered(i, "large", max_event_bytes - 100));
  bus->publish_after(0ms, events);
  REQUIRE(seen.reaches(8));
  CHECK(seen.entries() == ids_of(0, 8));
}

CONFORMANCE("cancelling removes every waiting copy of one tenant's event") {
  const auto bus = world.open();
  CHECK_FALSE(bus->cancel_scheduled("1"));
  CHECK(bus->scheduled_count() == 0);
  bus->publish_after(1h, numbered(1));
  bus->publish_after(2h, numbered(1));
  bus->publish_after(1h, Event({.id = "1", .type = "a", .tenant = "acme"}));
  CHECK(bus->scheduled_count() == 3);
  CHECK_FALSE(bus->cancel_scheduled("1", "globex"));
  CHECK(bus->cancel_scheduled("1"));
  CHECK_FALSE(bus->cancel_scheduled("1", "default"));
  CHECK(bus->scheduled_count() == 1);
  CHECK(bus->cancel_scheduled("1", "acme"));
  CHECK(bus->close().empty());
}

CONFORMANCE("an event that is cancelled near its time arrives only if the cancellation failed") {
  const auto bus = world.open();
  Record seen;
  const auto subscription = bus->subscribe({}, seen.ids());
  bus->publish_after(0ms, numbered(0));
  REQUIRE(seen.reaches(1));
  CHECK_FALSE(bus->cancel_scheduled("0"));
  std::set<std::string> too_late{"0", "1000"};
  for (int i = 1; i < 300; ++i) {
    bus->publish_at(std::chrono::system_clock::now() + i * i * 50ns, numbered(i));
    if (!bus->cancel_scheduled(std::to_string(i))) too_late.insert(std::to_string(i));
  }
  bus->publish_after(20ms, numbered(1000));
  REQUIRE(eventually([&] { return seen.has("1000"); }));
  const Strings arrived = seen.entries();
  CHECK((std::set(arrived.begin(), arrived.end()) == too_late));
}

CONFORMANCE("scheduling checks the time and the events before it stores any") {
  const auto bus = world.open();
  const Event event = numbered(0);
  check_mentions(refusal_of([&] { bus->publish_after(-1ms, event); }), {"0 to 366 days"});
  check_mentions(refusal_of([&] { bus->publish_after(std::chrono::milliseconds::max(), event); }),
                 {"0 to 366 days"});
  check_mentions(refusal_of([&] { bus->publish_at(Time::parse("9999-01-01T00:00:00Z"), event); }),
                 {"366 days ahead"});
  check_mentions(refusal_of([&] { bus->publish_at(Time(), event); }), {"not set"});
  const std::vector<Event> events{event,
                                  Event({.id = "1", .type = "work.mine", .time = Time::now()})};
  CHECK(thrown_by([&] { bus->publish_after(1s, events); }).code() == ErrorCode::durable_channel);
  CHECK(bus->scheduled_count() == 0);
  bus->close();
  CHECK(thrown_by<PublishError>([&] { bus->publish_after(1s, event); }).code() ==
        ErrorCode::closed);
  CHECK(thrown_by([&] { bus->cancel_scheduled("0"); }).code() == ErrorCode::closed);
}

CONFORMANCE("a full schedule refuses events until one is cancelled") {
  const auto bus =
      world.open({.publish_timeout = 1s, .jetstream = {.stream_bytes = 16 * mebibyte}});
  int stored = 0;
  const auto add = [&] { bus->publish_after(1h, numbered(stored, "large", 900'000)); };
  const auto error = thrown_by<PublishError>([&] {
    for (; stored < 100; ++stored) add();
  });
  CHECK(error.code() == ErrorCode::full);
  check_mentions(error.what(), {"scheduled events"});
  CHECK(bus->scheduled_count() == stored);
  CHECK(bus->cancel_scheduled("0"));
  CHECK_NOTHROW(add());
}

CONFORMANCE("due events wait for a subscriber that is behind and none is lost") {
  const auto bus = world.open_cramped({.publish_timeout = 500ms});
  Gate gate;
  Record seen;
  const auto subscription =
      bus->subscribe({.name = "slow", .queue_bytes = World::cramped_queue}, gate.before(seen));
  for (int i = 0; i < 30; ++i) bus->publish_after(0ms, numbered(i, "large", 100'000));
  REQUIRE(eventually([&] { return world.log.has("scheduled events"); }));
  CHECK_FALSE(bus->cancel_scheduled("29"));
  gate.open();
  REQUIRE(seen.reaches(30));
  CHECK(seen.entries() == ids_of(0, 30));
}

CONFORMANCE("a handler can schedule the next event") {
  const auto bus = world.open();
  Record seen;
  const auto subscription = bus->subscribe({}, [&](const Event& event) {
    seen.add(event.id());
    if (seen.size() < 5) bus->publish_after(5ms, numbered(static_cast<int>(seen.size())));
  });
  bus->publish(numbered(0));
  REQUIRE(seen.reaches(5));
  CHECK(seen.entries() == ids_of(0, 5));
}

TEST_CASE("inproc: closing counts the scheduled events that are still waiting") {
  const auto bus = open("inproc://");
  bus->publish_after(1h, numbered_range(0, 3));
  CHECK(bus->close().unpublished == 3);
}

}  // namespace busway::test
