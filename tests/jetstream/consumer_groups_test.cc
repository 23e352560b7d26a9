#include <thread>

#include "base/thread.h"
#include "tests/jetstream/jetstream_world.h"
#include "tests/support/sample_events.h"

namespace busway::test {

TEST_CASE_FIXTURE(JetStreamWorld,
                  "a group starts from the oldest event and resumes where it stopped") {
  const auto publisher = open();
  publisher->publish(numbered_range(0, 5));
  CHECK(run({.name = "n"}) == ids_of(0, 5));
  publisher->publish(numbered_range(5, 10));
  CHECK(run({.name = "n", .start = Start::Now{}}) == ids_of(5, 10));
  CHECK(run({.name = "late"}) == ids_of(0, 10));
}

TEST_CASE_FIXTURE(JetStreamWorld, "a subscriber can start from now or a time or a sequence") {
  const auto publisher = open();
  for (int i = 0; i < 6; ++i) publisher->publish(numbered(i));
  const Time fourth =
      plain.api().next_message(events_stream, 4, ">").value_or(jetstream::StoredMessage()).time;
  CHECK(run({.name = "now", .start = Start::Now{}}).empty());
  CHECK(run({.name = "time", .start = fourth}) == ids_of(3, 6));
  CHECK(run({.name = "sequence", .start = Start::Sequence{5}}) == ids_of(4, 6));
  CHECK(run({.start = Start::Oldest{}}) == ids_of(0, 6));
  publisher->publish(numbered(6));
  CHECK(run({.name = "now"}) == Strings{"6"});
}

TEST_CASE_FIXTURE(JetStreamWorld, "an unnamed subscriber leaves nothing behind") {
  open()->publish(numbered(0));
  CHECK(run({.channels = {"a", "test.*"}, .start = Start::Oldest{}}).size() == 1);
  CHECK(plain.api().consumers(events_stream).empty());
  CHECK(plain.api().stream("busway_state").messages == 0);
}

TEST_CASE_FIXTURE(JetStreamWorld,
                  "clean stops inside frames and frame sets repeat nothing and keep order") {
  const auto publisher = open({.jetstream = {.events_per_frame = 20}});
  for (int i = 0; i < 5000; ++i) {
    publisher->publish_async(numbered(i, "c" + std::to_string(rig::channel_of_sample(i))));
  }
  publisher->flush();
  int next = 0;
  for (const int count : {1, 1500, 1, 7, 2, 1200, 300, 1, 1988}) {
    CHECK(run({.name = "n", .stop_after = count}) == ids_of(next, next + count));
    next += count;
    CHECK(Admin(address()).owed("n") == 5000 - next);
  }
  CHECK(run({.name = "n"}).empty());
  // Only the group's own record is left.
  CHECK(plain.api().stream("busway_state").messages == 1);
}

TEST_CASE_FIXTURE(JetStreamWorld, "order holds when history is trimmed while a group is stopped") {
  const BusOptions options{.jetstream = {.ack_wait = 2s}};
  const auto publisher = open();
  for (int i = 0; i < 200; ++i) publisher->publish(numbered(i));
  CHECK(run({.name = "n", .queue_events = 30, .stop_after = 100}, options) == ids_of(0, 100));
  REQUIRE(plain.api().consumers(events_stream).at(0).unacknowledged > 0);
  plain.api().discard_through(events_stream, 49);
  CHECK(run({.name = "n"}, options) == ids_of(100, 200));
}

TEST_CASE_FIXTURE(JetStreamWorld,
                  "order holds when a group adds a channel that is in its unread frame sets") {
  const auto publisher = open();
  run({.name = "n", .channels = {"a"}});
  for (int i = 0; i < 10; i += 2) {
    publisher->publish(std::vector{numbered(i, "a"), numbered(-1, "b")});
    publisher->publish(numbered(i + 1, "a"));
  }
  CHECK(run({.name = "n", .channels = {"a"}, .stop_after = 4}) == ids_of(0, 4));
  CHECK(run({.name = "n", .channels = {"a", "b"}}) == ids_of(4, 10));
}

TEST_CASE_FIXTURE(JetStreamWorld, "clean stops under a live flow repeat nothing and keep order") {
  Record seen;
  const auto publisher = open();
  const std::jthread flow = start_thread("test-publisher", [&] {
    for (int i = 0; i < 4000; ++i) publisher->publish(numbered(i, i % 2 == 0 ? "a" : "b"));
  });
  const auto bus = open();
  while (seen.size() < 4000) {
    const auto subscription = bus->subscribe({.name = "n"}, seen.ids());
    REQUIRE(seen.reaches(std::min<std::size_t>(seen.size() + 200, 4000)));
  }
  CHECK(seen.entries() == ids_of(0, 4000));
}

TEST_CASE_FIXTURE(JetStreamWorld,
                  "a group gets only its channels and its consumer filters on them") {
  const auto publisher = open();
  for (int i = 0; i < 4; ++i) publisher->publish(numbered(i, i % 2 == 0 ? "a" : "b"));
  CHECK(run({.name = "a", .channels = {"a"}}) == Strings{"0", "2"});
  CHECK(run({.name = "b", .channels = {"b"}}) == Strings{"1", "3"});
  CHECK(plain.api().consumers(events_stream).at(0).config.filters == Strings{"busway.events.a"});
}

TEST_CASE_FIXTURE(JetStreamWorld,
                  "a new member adds channels from that moment on and the backlog is kept") {
  const auto publisher = open();
  publisher->publish(numbered_range(0, 10, "a"));
  CHECK(run({.name = "n", .channels = {"a"}, .stop_after = 4}) == ids_of(0, 4));
  publisher->publish(numbered(-1, "b"));
  publisher->publish(numbered(10, "a"));
  CHECK(run({.name = "n", .channels = {"a", "b"}}) == ids_of(4, 11));
  publisher->publish(numbered(11, "b"));
  CHECK(run({.name = "n", .channels = {"a", "b"}}) == Strings{"11"});
}

TEST_CASE_FIXTURE(JetStreamWorld, "a rolling deploy and its rollback lose nothing") {
  const auto publisher = open();
  const auto old_bus = open();
  const auto new_bus = open();
  Record seen;
  const SubscribeOptions old_version{.name = "n", .channels = {"a"}};
  const SubscribeOptions new_version{.name = "n", .channels = {"a", "b"}};
  int next = 0;
  const auto publish = [&](const char* channel) {
    for (const int end = next + 20; next < end; ++next) publisher->publish(numbered(next, channel));
  };
  const auto old_member = old_bus->subscribe(old_version, seen.ids());
  publish("a");
  old_bus->wait_idle();
  auto new_member = new_bus->subscribe(new_version, seen.ids());
  publish("b");
  publish("a");
  new_bus->wait_idle();
  new_member.unsubscribe();
  publish("b");
  publish("a");
  REQUIRE(seen.reaches(80));
  CHECK(Admin(address()).owed("n", "b") == 20);
  new_member = new_bus->subscribe(new_version, seen.ids());
  new_bus->wait_idle();
  CHECK(seen.sorted() == ids_of(0, 100));
  CHECK(old_member.stats().retried + old_member.stats().dead == 0);
}

TEST_CASE_FIXTURE(JetStreamWorld,
                  "what no member takes in time is a dead letter that says what to do") {
  run({.name = "n", .channels = {"a", "b"}});
  const auto bus = open({.jetstream = {.unclaimed_timeout = 1s}});
  Record seen;
  auto member = bus->subscribe({.name = "n", .channels = {"a"}}, seen.ids());
  const Stopwatch stopwatch;
  bus->publish(numbered_range(0, 3, "b"));
  bus->wait_idle();
  CHECK(stopwatch.elapsed() >= 1s);
  const auto letters = bus->dead_letters();
  REQUIRE(letters.size() == 3);
  CHECK(letters[0].attempts == 0);
  check_mentions(letters[0].reason, {R"(busway subscribers drop-channel "n" "b")"});
  member.unsubscribe();
  bus->redrive();
  CHECK(run({.name = "n", .channels = {"a", "b"}}) == ids_of(0, 3));
}

TEST_CASE_FIXTURE(JetStreamWorld, "events wait for a member that lists them and is only busy") {
  const auto bus = open({.jetstream = {.events_per_frame = 1, .unclaimed_timeout = 1s}});
  Gate gate;
  Record seen;
  const auto busy = bus->subscribe({.name = "n", .channels = {"a", "b"}}, gate.before(seen));
  const auto other = bus->subscribe({.name = "n", .channels = {"a"}}, seen.ids());
  bus->publish(numbered_range(0, 5, "b"));
  CHECK_THROWS_AS(bus->wait_idle(3s), Error);
  gate.open();
  bus->wait_idle();
  CHECK(seen.sorted() == ids_of(0, 5));
}

TEST_CASE_FIXTURE(JetStreamWorld, "dropping a channel counts its backlog and keeps the rest") {
  run({.name = "n", .channels = {"a", "b.*"}});
  const auto publisher = open();
  publisher->publish(numbered_range(0, 7, "a"));
  publisher->publish(numbered_range(100, 130, "b.x"));
  Admin admin(address());
  CHECK(thrown_by([&] { admin.drop_channel("n", "b.x"); }).code() == ErrorCode::not_found);
  CHECK(admin.drop_channel("n", "b.*") == 30);
  check_mentions(refusal_of([&] { admin.drop_channel("n", "a"); }), {"only channel"});
  publisher->publish(numbered(131, "b.x"));
  CHECK(admin.names().at(0).channels == Strings{"a"});
  CHECK(admin.names().at(0).backlog == 7);
  CHECK(run({.name = "n", .channels = {"a"}}) == ids_of(0, 7));
}

TEST_CASE_FIXTURE(JetStreamWorld,
                  "dropping a channel counts the events that a later pattern does not cover") {
  run({.name = "n", .channels = {"order.paid"}});
  const auto publisher = open();
  publisher->publish(numbered_range(0, 7, "order.paid"));
  Gate gate;
  Record seen;
  const auto bus = open();
  auto later = bus->subscribe({.name = "n", .channels = {"order.*"}}, gate.before(seen));
  REQUIRE(gate.reached());
  publisher->publish(numbered_range(7, 10, "order.paid"));
  CHECK(Admin(address()).owed("n", "order.paid") == 7);
  gate.open();
}

TEST_CASE_FIXTURE(JetStreamWorld, "dropping a channel counts it behind a long backlog of others") {
  run({.name = "n", .channels = {"a", "b"}});
  const auto publisher = open({.jetstream = {.events_per_frame = 1}});
  publisher->publish(numbered_range(0, 21'000, "a"));
  publisher->publish(numbered_range(0, 3, "b"));
  CHECK(Admin(address()).drop_channel("n", "b") == 3);
}

TEST_CASE_FIXTURE(JetStreamWorld,
                  "a group on all channels can be narrowed as its dead letters advise") {
  run({.name = "n"});
  const auto bus = open({.jetstream = {.unclaimed_timeout = 1s}});
  bus->publish(numbered(0, "b"));
  bus->publish(numbered(1, "a"));
  Record seen;
  const auto member = bus->subscribe({.name = "n", .channels = {"a"}}, seen.ids());
  bus->wait_idle();
  check_mentions(bus->dead_letters().at(0).reason, {R"(busway subscribers drop-channel "n" ">")"});
  CHECK(Admin(address()).drop_channel("n", ">") == 0);
  bus->publish(numbered(2, "b"));
  bus->publish(numbered(3, "a"));
  bus->wait_idle();
  CHECK(seen.entries() == Strings{"1", "3"});
  CHECK(bus->dead_letters().size() == 1);
}

TEST_CASE_FIXTURE(JetStreamWorld, "dropping a handed-back channel repeats nothing of the others") {
  run({.name = "n", .channels = {"a", "b"}});
  const auto bus = open();
  Record seen;
  const auto member = bus->subscribe({.name = "n", .channels = {"a"}}, seen.ids());
  bus->publish(numbered(100, "b"));
  bus->publish(numbered_range(0, 5, "a"));
  REQUIRE(seen.reaches(5));
  Admin(address()).drop_channel("n", "b");
  bus->publish(numbered(5, "a"));
  bus->wait_idle();
  CHECK(seen.entries() == ids_of(0, 6));
}

TEST_CASE_FIXTURE(JetStreamWorld,
                  "a backlog can be skipped and a group deleted but only on purpose") {
  const auto bus = open();
  bus->publish(numbered_range(0, 10));
  run({.name = "n", .stop_after = 3});
  Admin admin(address());
  CHECK(admin.skip_backlog("n") == 7);
  bus->publish(numbered_range(10, 12));
  CHECK(run({.name = "n", .stop_after = 1}) == Strings{"10"});
  {
    Gate gate;
    Record seen;
    auto running = bus->subscribe({.name = "n"}, gate.before(seen));
    CHECK(thrown_by([&] { admin.delete_name("n"); }).code() == ErrorCode::conflict);
    running.unsubscribe(0ms);
  }
  CHECK(admin.delete_name("n") == 1);
  CHECK(thrown_by([&] { admin.delete_name("n"); }).code() == ErrorCode::not_found);
  CHECK(plain.api().stream("busway_state").messages == 0);
  CHECK(run({.name = "n", .tenant = "default"}) == ids_of(0, 12));
}

TEST_CASE_FIXTURE(JetStreamWorld,
                  "dead letters outlive the process and redrive to a stopped group") {
  {
    const auto bus = open();
    const auto subscription =
        bus->subscribe({.name = "n"}, [](const Event&) { throw Reject("no"); });
    bus->publish(numbered(0));
  }
  server().kill();
  server().start();
  CHECK(open()->redrive() == 1);
  CHECK(distinct(run({.name = "n"})) == Strings{"0"});
}

TEST_CASE_FIXTURE(JetStreamWorld, "a group's record of an unknown format is refused") {
  std::ignore = open();
  plain.store({"busway.state.name.n", "\x08\x02"});
  check_mentions(refusal_of([&] { run({.name = "n"}); }), {"format 2"});
}

}  // namespace busway::test
