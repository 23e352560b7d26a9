#include <thread>

#include "base/thread.h"
#include "tests/jetstream/jetstream_world.h"

namespace busway::test {

TEST_CASE_FIXTURE(JetStreamWorld, "a channel is a subject with what NATS forbids escaped") {
  const auto bus = open();
  for (const auto& [channel, subject] : {std::pair("order.paid", "busway.events.order.paid"),
                                         {"a b.c*.>d", "busway.events.a~20b.c~2A.~3Ed"},
                                         {"a~20b.é", "busway.events.a~7E20b.é"}}) {
    bus->publish(numbered(0, channel));
    CHECK(plain.api().last_message(events_stream, subject).has_value());
  }
}

TEST_CASE_FIXTURE(JetStreamWorld,
                  "group names that NATS could not tell apart are different groups") {
  open()->publish(numbered(0));
  for (const char* name : {"a.b", "a_b", "a b", "a~2Eb", "a%b", "a/b\\", "A.B", "*", ">", "名"}) {
    CHECK(run({.name = name}) == Strings{"0"});
    CHECK(run({.name = name}).empty());
  }
  CHECK(Admin(address()).names().size() == 10);
}

TEST_CASE_FIXTURE(JetStreamWorld, "two namespaces share nothing") {
  const auto staging = busway::open(server().address("staging"), {.logger = {}});
  const auto usual = open();
  Record seen;
  const auto failing = staging->subscribe({.name = "n"}, [](const Event&) { throw Reject("no"); });
  const auto working = usual->subscribe({.name = "n", .tenant = "default"}, seen.ids());
  staging->publish(numbered(0));
  usual->publish(numbered(1));
  staging->wait_idle();
  usual->wait_idle();
  CHECK(seen.entries() == Strings{"1"});
  CHECK(usual->dead_letters().empty());
  REQUIRE(staging->dead_letters().size() == 1);
  CHECK(staging->dead_letters()[0].original_subject == "staging.events.test.event");
}

TEST_CASE_FIXTURE(JetStreamWorld,
                  "buses that start at once create one set of streams and one group") {
  Record seen;
  std::vector<std::unique_ptr<Bus>> buses(8);
  std::vector<Subscription> members(buses.size());
  {
    std::vector<std::jthread> starters(buses.size());
    for (std::size_t i = 0; i < buses.size(); ++i) {
      starters[i] = start_thread("test-opener", [&, i] {
        buses[i] = open();
        members[i] = buses[i]->subscribe({.name = "n", .channels = {"c" + std::to_string(i % 4)}},
                                         seen.ids());
      });
    }
  }
  CHECK(Admin(address()).names().at(0).channels.size() == 4);
  for (int i = 0; i < 4; ++i) buses[0]->publish(numbered(i, "c" + std::to_string(i)));
  buses[0]->wait_idle(1min);
  CHECK(seen.sorted() == ids_of(0, 4));
  const jetstream::StreamInfo stream = plain.api().stream(events_stream);
  CHECK(stream.max_bytes == 4096 * mebibyte);
  CHECK(stream.replicas == 1);
  CHECK(stream.lossy_setting.empty());
}

TEST_CASE_FIXTURE(JetStreamWorld, "an existing stream is never reconfigured silently") {
  std::ignore = open({.jetstream = {.stream_bytes = 8 * mebibyte}});
  std::ignore = open({.jetstream = {.stream_bytes = 16 * mebibyte}});
  CHECK(plain.api().stream(events_stream).max_bytes == 8 * mebibyte);
  CHECK(log.has("unlike the settings"));
}

TEST_CASE_FIXTURE(JetStreamWorld, "a stream of another format or that discards is refused") {
  plain.api().create_stream(
      {"newer_events", "newer.events.>", "Busway events, format 2", mebibyte, 1});
  check_mentions(refusal_of([&] { std::ignore = busway::open(server().address("newer")); }),
                 {"format 2"});
  plain.ask(
      "$JS.API.STREAM.CREATE.busway_events",
      R"({"name":"busway_events","description":"Busway events, format 1","subjects":["busway.events.>"]})");
  check_mentions(refusal_of([&] { std::ignore = open(); }), {"discard: old"});
}

TEST_CASE("on a small server the default size shrinks and a chosen size is refused") {
  JetStreamWorld world({.jetstream_lines = "max_file_store: 100MB"});
  const Error error =
      thrown_by([&] { std::ignore = world.open({.jetstream = {.stream_bytes = 200 * mebibyte}}); });
  check_mentions(error.what(), {"stream_bytes"});
  world.open()->publish(numbered(0));
  CHECK(world.plain.api().stream(events_stream).max_bytes == 64 * mebibyte);
  CHECK(world.log.has("little room"));
  check_mentions(refusal_of([&] {
                   std::ignore =
                       busway::open(world.server().address("x"), {.jetstream = {.replicas = 3}});
                 }),
                 {"replicas"});
}

TEST_CASE("an account's own limits on consumers and on a stream's size are respected") {
  JetStreamWorld world({.lines = R"(
    accounts { A { users: [{user: a, password: a}]
                   jetstream { max_consumers: 20, disk_max_stream_bytes: 100MB } } }
    no_auth_user: a)"});
  world.open()->publish(numbered(0));
  CHECK(world.plain.api().stream(events_stream).max_bytes == 64 * mebibyte);
  CHECK(world.run({.name = "n"}) == ids_of(0, 1));
}

TEST_CASE_FIXTURE(JetStreamWorld, "a deletion that the server forbids is reported as an error") {
  plain.ask("$JS.API.STREAM.CREATE.kept", R"({"name":"kept","deny_delete":true})");
  plain.ask("$JS.API.STREAM.CREATE.open", R"({"name":"open"})");
  for (const char* subject : {"kept", "open", "open"}) plain.store({subject, "text"});
  CHECK_THROWS_AS(std::ignore = plain.api().delete_message("kept", 1), Error);
  CHECK(plain.api().delete_message("open", 1));
  CHECK_FALSE(plain.api().delete_message("open", 1));
  CHECK_FALSE(plain.api().delete_message("open", 9));
}

TEST_CASE("an unreadable message as large as the server takes still becomes a dead letter") {
  JetStreamWorld world({.lines = "max_payload: 64KB"});
  const auto bus = world.open();
  world.plain.store({"busway.events.a", std::string(65'500, 'x')});
  bus->publish(numbered(0, "a"));
  CHECK(world.run({.name = "n"}) == ids_of(0, 1));
  CHECK(bus->dead_letters().at(0).unreadable == std::string(65'500, 'x'));
}

TEST_CASE("frames stay within a small max_payload and a larger event is refused") {
  JetStreamWorld world({.lines = "max_payload: 64KB"});
  const auto bus = world.open();
  for (int i = 0; i < 500; ++i) bus->publish_async(numbered(i, "a", 1000));
  bus->flush();
  check_mentions(refusal_of([&] { bus->publish(numbered(0, "a", 70'000)); }), {"max_payload"});
  CHECK(world.run({.name = "n"}) == ids_of(0, 500));
}

TEST_CASE("an unreachable server and one without JetStream each give a clear error") {
  const std::string nowhere = "127.0.0.1:" + std::to_string(rig::free_port());
  const Error unreachable = thrown_by([&] {
    std::ignore = open("nats://me:secret@" + nowhere, {.jetstream = {.connect_timeout = 200ms}});
  });
  CHECK(unreachable.code() == ErrorCode::unavailable);
  check_mentions(unreachable.what(), {nowhere});
  CHECK(!contains(unreachable.what(), "secret"));

  const rig::NatsServer core_only({.jetstream = false});
  const Stopwatch stopwatch;
  check_mentions(refusal_of([&] { std::ignore = open(core_only.address()); }),
                 {"no JetStream", "-js"});
  CHECK(stopwatch.elapsed() < 15s);
}

TEST_CASE_FIXTURE(JetStreamWorld, "a list of servers needs only one to answer") {
  const std::string list = "nats://127.0.0.1:" + std::to_string(rig::free_port()) + "," + address();
  for (int i = 0; i < 4; ++i) busway::open(list)->publish(numbered(i));
  CHECK(run({.name = "n"}) == ids_of(0, 4));
}

}  // namespace busway::test
