// One consumer group's trouble must stop no other party.

#include "tests/jetstream/jetstream_world.h"

namespace busway::test {
namespace {

void publish_bulk(Bus& bus, std::string_view channel, int count, std::size_t bytes = 10'000) {
  for (int i = 0; i < count; ++i) bus.publish_async(numbered(i, channel, bytes));
  bus.flush();
}

bool has_group(const std::string& address, std::string_view name) {
  return !Admin(address).channels_of(name).empty();
}

}  // namespace

TEST_CASE_FIXTURE(
    JetStreamWorld,
    "a stream of 64 MiB carries 1 GiB past an absent group that is owed a few events") {
  const SubscribeOptions absent{.name = "absent", .channels = {"rare", "seldom.*"}};
  const auto bus = open({.jetstream = {.stream_bytes = 64 * mebibyte}});
  run(absent);
  Record seen;
  const auto subscription =
      bus->subscribe({.name = "busy", .channels = {"bulk.a", "seldom"}}, seen.ids());
  constexpr int count = 16'384;
  for (int i = 0; i < count; ++i) {
    if (i % 2048 == 0) bus->publish_async(numbered(i / 2048, i % 4096 == 0 ? "rare" : "seldom.x"));
    bus->publish_async(numbered(i, i % 3 == 0 ? "seldom" : "bulk.a", 65'536));
  }
  bus->flush();
  bus->wait_idle(2min);
  CHECK(seen.entries() == ids_of(0, count));
  CHECK_FALSE(log.has("is behind"));
  CHECK(Admin(address()).names().at(0).stream_share < 0.05);
  CHECK(run(absent) == ids_of(0, 8));
}

TEST_CASE_FIXTURE(JetStreamWorld,
                  "trimming one channel of a group does not move it past its other channels") {
  const SubscribeOptions both{.name = "both", .channels = {"a", "b"}};
  const auto bus = open_cramped();
  run({.name = "oldest", .channels = {"rare"}});
  bus->publish(numbered(-1, "rare"));
  publish_bulk(*bus, "a", 20);
  CHECK(run(both) == ids_of(0, 20));
  bus->publish(numbered(100, "b"));
  publish_bulk(*bus, "bulk", 400);
  CHECK(plain.api().count_by_subject(events_stream, "busway.events.a").empty());
  CHECK(run(both) == Strings{"100"});
}

TEST_CASE_FIXTURE(
    JetStreamWorld,
    "trimming by channel does not move a plain client's consumer that has several filters") {
  const auto bus = open_cramped();
  run({.name = "oldest", .channels = {"rare"}});
  bus->publish(numbered(-1, "rare"));
  publish_bulk(*bus, "a", 2);
  const std::uint64_t next = plain.api().stream(events_stream).last + 1;
  plain.api().put_consumer(events_stream,
                           {"theirs", true, {"busway.events.a", "busway.events.b"}, next});
  bus->publish(numbered(100, "b"));
  publish_bulk(*bus, "bulk", 400);
  const auto theirs = plain.api().find_consumer(events_stream, "theirs").value();
  CHECK(theirs.floor < next);
  CHECK(theirs.undelivered == 1);
}

TEST_CASE_FIXTURE(JetStreamWorld,
                  "a group gets its backlog on channels that begin alike or cross a wildcard") {
  const auto bus = open();
  for (int i = 0; i < 12; ++i)
    bus->publish(numbered(i, std::array{"a", "a.b", "c.d", "z.z.z"}.at(i % 4)));
  int number = 0;
  for (const Strings& channels :
       {Strings{"a", "a.b"}, Strings{"a", "a.>"}, Strings{"*", "a.b"}, Strings{"*.b", "a"}}) {
    CHECK(run({.name = std::to_string(++number), .channels = channels}) ==
          Strings{"0", "1", "4", "5", "8", "9"});
  }
}

TEST_CASE_FIXTURE(JetStreamWorld, "a start that was trimmed on some channels is reported") {
  const auto bus = open_cramped();
  run({.name = "oldest", .channels = {"rare"}});
  bus->publish(numbered(-1, "rare"));
  publish_bulk(*bus, "bulk", 400);
  bus->close();
  const Strings seen = run({.name = "late", .start = Start::Sequence{1}});
  CHECK(log.has("have been trimmed"));
  CHECK(seen == ids_of(400 - static_cast<int>(seen.size()), 400));
}

TEST_CASE_FIXTURE(JetStreamWorld,
                  "a subscriber without a group is told when trimming by channel overtakes it") {
  const auto bus = open_cramped();
  run({.name = "oldest", .channels = {"rare"}});
  Gate gate;
  Record seen;
  const auto reader = bus->subscribe({}, gate.before(seen));
  bus->publish(numbered(-1, "rare"));
  REQUIRE(gate.reached());
  publish_bulk(*bus, "bulk", 400);
  gate.open();
  CHECK(eventually([&] { return reader.stats().gaps > 0; }));
}

TEST_CASE_FIXTURE(JetStreamWorld,
                  "a group with expire_after is deleted after that long with no member") {
  const auto bus = open();
  const auto running = bus->subscribe({.name = "running", .expire_after = 1s}, [](const Event&) {});
  run({.name = "stays"});
  run({.name = "kept", .expire_after = 1s});
  run({.name = "kept", .expire_after = std::chrono::milliseconds::max()});
  run({.name = "patient", .expire_after = 1h});
  run({.name = "brief", .expire_after = 1s});
  run({.name = "brief"});
  CHECK(eventually([&] { return log.has("\"brief\" had no member"); }));
  CHECK_FALSE(has_group(address(), "brief"));
  for (const char* name : {"running", "stays", "kept", "patient"})
    CHECK(has_group(address(), name));
  check_mentions(refusal_of([&] { run({.expire_after = 1s}); }), {"expire_after needs a name"});
}

TEST_CASE_FIXTURE(JetStreamWorld,
                  "the dead letters of a killed subscriber without a group are deleted") {
  const auto bus = open();
  bus->add_dead_letter({.event = numbered(0), .subscriber = "unnamed-killed", .reason = "bad"});
  bus->add_dead_letter({.event = numbered(1), .subscriber = "billing", .reason = "bad"});
  CHECK(eventually([&] { return bus->dead_letter_count() == 1; }));
  CHECK(bus->dead_letters().at(0).subscriber == "billing");
}

}  // namespace busway::test
