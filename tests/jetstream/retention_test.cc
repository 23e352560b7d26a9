#include "tests/jetstream/jetstream_world.h"

namespace busway::test {
namespace {

// Publishes until the stream is full, and returns how many events that took.
int fill(Bus& bus, std::size_t bytes, std::string_view behind) {
  int count = 0;
  const auto error = thrown_by<PublishError>([&] {
    for (; count < 100'000; ++count) bus.publish(numbered(count, "a", bytes));
  });
  CHECK(error.code() == ErrorCode::full);
  check_mentions(error.what(), {behind});
  return count;
}

const BusOptions impatient{.publish_timeout = 2s};

}  // namespace

TEST_CASE_FIXTURE(JetStreamWorld,
                  "a stopped group loses no confirmed event and is reported early") {
  const auto bus = open_cramped(impatient);
  run({.name = "absent"});
  const int count = fill(*bus, 100, "\"absent\"");
  CHECK(log.has("\"absent\" is behind"));
  const NameStatus status = Admin(address()).names().at(0);
  CHECK(status.stream_share > 0.85);
  CHECK(status.backlog == count);
  CHECK(plain.api().stream(events_stream).first == 1);
  CHECK(run({.name = "absent"}) == ids_of(0, count));
  bus->publish(numbered(0, "a", 500'000));
}

TEST_CASE_FIXTURE(JetStreamWorld,
                  "an old event that one group has not acknowledged is not trimmed") {
  const auto bus = open_cramped(impatient);
  run({.name = "narrow", .channels = {"rare", "other.*"}});
  bus->publish(numbered(0, "a"));
  bus->publish(numbered(-1, "rare"));
  for (int i = 0; i < 400; ++i) bus->publish(numbered(i, "a", 10'000));
  CHECK(run({.name = "narrow", .channels = {"rare", "other.*"}}) == Strings{"-1"});
}

TEST_CASE_FIXTURE(JetStreamWorld, "a plain client's durable consumer holds back trimming") {
  const auto bus = open_cramped(impatient);
  plain.api().put_consumer(events_stream, {"theirs", true, {"busway.events.a"}});
  const int count = fill(*bus, 10'000, "\"theirs\"");
  Admin admin(address());
  CHECK(admin.names().at(0).foreign);
  CHECK(admin.delete_name("theirs") == count);
  bus->publish(numbered(0, "a", 100'000));
}

TEST_CASE_FIXTURE(JetStreamWorld,
                  "a group keeps its backlog when another client deletes its consumer") {
  const auto bus = open_cramped(impatient);
  run({.name = "n"});
  plain.api().delete_consumer(events_stream, "n");
  const int count = fill(*bus, 10'000, "\"n\"");
  CHECK(run({.name = "n"}) == ids_of(0, count));
}

TEST_CASE_FIXTURE(JetStreamWorld, "history past its age is trimmed except for a group's backlog") {
  const auto publisher = open();
  for (int i = 0; i < 6; ++i) publisher->publish(numbered(i));
  run({.name = "n", .stop_after = 4});
  Admin(address()).set_history(500ms);
  REQUIRE(eventually([&] { return plain.api().stream(events_stream).first == 5; }));
  CHECK(run({.name = "n"}) == ids_of(4, 6));
  CHECK(eventually([&] { return plain.api().stream(events_stream).messages == 0; }));
}

// A purge up to sequence 7 could also remove an event that was being stored. There is no group
// here, because one that catches up during a round is trimmed past by channel, with another
// request.
TEST_CASE_FIXTURE(JetStreamWorld, "trimming everything never purges past the last event") {
  const auto publisher = open();
  for (int i = 0; i < 6; ++i) publisher->publish(numbered(i));
  Record purges;
  const auto spy = plain.connection.listen(
      "$JS.API.STREAM.PURGE.*", [&](const jetstream::Message& purge) { purges.add(purge.data()); });
  Admin(address()).set_history(1ms);
  REQUIRE(eventually([&] { return plain.api().stream(events_stream).messages == 0; }));
  CHECK(eventually([&] { return purges.has(R"({"seq":6})"); }));
  CHECK_FALSE(purges.has(R"({"seq":7})"));
}

TEST_CASE_FIXTURE(JetStreamWorld,
                  "history is set with the namespace, and no later client changes it") {
  open({.jetstream = {.history = 1h}})->publish(numbered(0));
  Admin admin(address());
  // As in a namespace that an earlier version created.
  SUBCASE("without a setting") { admin.set_history({}); }
  SUBCASE("with a setting") { CHECK(admin.history() == 1h); }
  const auto before = admin.history();
  const auto bus = open({.jetstream = {.history = 1ms}});
  CHECK(log.has("busway status --history"));
  Record looks;
  const auto spy = plain.connection.listen("$JS.API.STREAM.INFO.busway_events",
                                           [&](const jetstream::Message&) { looks.add(""); });
  REQUIRE(looks.reaches(3));
  CHECK(admin.history() == before);
  CHECK(run({.name = "n"}) == ids_of(0, 1));
}

TEST_CASE_FIXTURE(JetStreamWorld, "a start that cannot be met is reported") {
  const Time before = Time::now();
  const auto bus = open();
  for (int i = 0; i < 4; ++i) bus->publish(numbered(i));
  CHECK(run({.name = "met", .start = before}) == ids_of(0, 4));
  CHECK_FALSE(log.has("does not start where"));
  plain.api().discard_through(events_stream, 2);
  SUBCASE("by time") { CHECK(run({.start = before}) == ids_of(2, 4)); }
  SUBCASE("by sequence") { CHECK(run({.name = "n", .start = Start::Sequence{2}}) == ids_of(2, 4)); }
  CHECK(log.has("before sequence 3"));
  CHECK(run({.name = "met", .start = Start::Sequence{3}}).empty());
  CHECK(log.has("it exists already"));
}

TEST_CASE_FIXTURE(JetStreamWorld, "an unnamed subscriber that trimming overtakes is told") {
  const auto bus = open_cramped();
  Gate gate;
  Record seen;
  Record rare;
  const auto slow = bus->subscribe({}, gate.before(seen));
  const auto idle = bus->subscribe({.channels = {"rare"}}, rare.ids());
  for (int i = 0; i < 300; ++i) bus->publish(numbered(i, "a", 10'000));
  gate.open();
  bus->wait_idle();
  CHECK(seen.size() < 300);
  CHECK(seen.entries().back() == "299");
  CHECK(eventually([&] { return slow.stats().gaps > 0; }));
  check_mentions(slow.stats().last_error, {"missed events"});
  CHECK(idle.stats().gaps == 0);
}

TEST_CASE_FIXTURE(JetStreamWorld,
                  "a full stream can be enlarged and is never shrunk below its events") {
  const auto bus = open_cramped(impatient);
  run({.name = "absent"});
  const int count = fill(*bus, 10'000, "\"absent\"");
  Admin admin(address());
  admin.resize(8 * mebibyte);
  bus->publish(numbered(count, "a", 500'000));
  check_mentions(refusal_of([&] { admin.resize(mebibyte); }), {"cannot safely"});
  CHECK(run({.name = "absent"}) == ids_of(0, count + 1));
}

}  // namespace busway::test
