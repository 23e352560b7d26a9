#include <csignal>

#include "tests/jetstream/jetstream_world.h"

namespace busway::test {
namespace {

using namespace std::string_literals;

const std::string scheduled_stream = "busway_scheduled";
// The first 16 bytes of the SHA-256 of "4:acmer-1".
const std::string fixture_subject = "busway.scheduled.f5abe9adebcc2c805166e06f7cc9864b";
// The ID r-1, the channel a.b, the tenant acme, no source, a time, and the payload {}.
const std::string fixture_event =
    "\x0a\x03r-1\x12\x03"
    "a.b\x1a\x04"
    "acme\x22\x00\x2a\x0e\x09\x01\0\0\0\0\0\0\0\x15\x02\0\0\0\x32\x02{}"s;

bool has_releaser(PlainClient& plain) {
  return !contains(plain.ask("$JS.API.CONSUMER.NAMES." + scheduled_stream), R"("total":0)");
}

}  // namespace

TEST_CASE_FIXTURE(JetStreamWorld, "scheduled events are written and read in format 1") {
  const auto bus = open();
  const Event event({.id = "r-1", .type = "a.b", .tenant = "acme", .time = Time(1, 2)}, Json{"{}"});
  bus->publish_after(1h, event);
  const auto stored = plain.api().last_message(scheduled_stream, fixture_subject);
  REQUIRE(stored);
  CHECK(stored.value_or(jetstream::StoredMessage()).data ==
        "1 after 3600000000000\n" + fixture_event);

  Record seen;
  const auto subscription = bus->subscribe(
      {}, [&](const Event& received) { seen.add(received == event ? "same" : "different"); });
  for (const std::string line : {"2 at 5", "1 at 1700000000000000000", "1 after 1000"}) {
    plain.store({fixture_subject,
                 std::string(line).append("\n").append(fixture_event),
                 {{"Busway-Due", line}}});
  }
  REQUIRE(seen.reaches(2));
  CHECK(seen.entries() == Strings{"same", "same"});
  CHECK(log.has("does not know its format"));
  CHECK(eventually([&] { return bus->scheduled_count() == 2; }));
}

TEST_CASE_FIXTURE(JetStreamWorld, "the stream of scheduled events exists from its first use") {
  const auto bus = open({.jetstream = {.stream_bytes = 64 * mebibyte}});
  Admin admin(address());
  CHECK(admin.streams().size() == 3);
  CHECK(admin.scheduled_count() == 0);
  bus->publish_after(1h, numbered_range(0, 2));
  CHECK(admin.streams().at(3).max_bytes == 16 * mebibyte);
  admin.resize(32 * mebibyte, Admin::Stream::scheduled);
  CHECK(admin.streams().at(3).max_bytes == 32 * mebibyte);
  CHECK(admin.scheduled_count() == 2);
  CHECK(bus->close().empty());
  admin.erase_namespace();
  CHECK_FALSE(plain.api().find_stream(scheduled_stream));
}

TEST_CASE_FIXTURE(JetStreamWorld, "idle buses release an event once after its publisher has gone") {
  const auto first = open();
  const auto second = open();
  Record seen;
  const auto subscription = second->subscribe({}, seen.ids());
  open()->publish_after(500ms, numbered_range(0, 100));
  // This is sooner than the next poll, so only a notification can cause it.
  REQUIRE(seen.reaches(100, 10s));
  CHECK(eventually([&] { return first->scheduled_count() == 0; }));
  second->wait_idle();
  CHECK(seen.entries() == ids_of(0, 100));
}

TEST_CASE_FIXTURE(JetStreamWorld, "overdue events are released in order when a bus connects") {
  {
    const auto bus = open();
    bus->publish_after(1h, numbered(-1));
  }
  for (int i = 9; i >= 0; --i) {
    const std::string line = "1 at " + std::to_string(i);
    plain.store({"busway.scheduled.x",
                 line + '\n' + std::string(numbered(i).protobuf()),
                 {{"Busway-Due", line}}});
  }
  const auto bus = open();
  Record seen;
  const auto subscription = bus->subscribe({.name = "late"}, seen.ids());
  REQUIRE(seen.reaches(10));
  CHECK(seen.entries() == ids_of(0, 10));
}

TEST_CASE_FIXTURE(JetStreamWorld, "deleting many released events keeps those that still wait") {
  const auto bus = open();
  Record seen;
  const auto subscription = bus->subscribe({}, [&](const Event&) { seen.add("released"); });
  for (const char* waiting_id : {"first", "second"}) {
    std::vector<Event> events;
    std::generate_n(std::back_inserter(events), 300, [] { return Event({.type = "a.b"}); });
    bus->publish_after(500ms, events);
    bus->publish_after(1h, Event({.id = waiting_id, .type = "a.b"}));
  }
  REQUIRE(seen.reaches(600));
  CHECK(eventually([&] { return bus->scheduled_count() == 2; }));
  CHECK(bus->cancel_scheduled("first"));
  CHECK(bus->cancel_scheduled("second"));
  CHECK(seen.entries().size() == 600);
}

TEST_CASE_FIXTURE(JetStreamWorld, "another bus takes over from a releaser that has frozen") {
  open()->publish_after(1h, numbered(-1));
  REQUIRE(eventually([&] { return !has_releaser(plain); }));
  const MemberProcess frozen(address(), 0ms);
  REQUIRE(eventually([&] { return has_releaser(plain); }));
  frozen.signal(SIGSTOP);
  const auto bus = open();
  Record seen;
  const auto subscription = bus->subscribe({}, seen.ids());
  bus->publish_after(0ms, numbered_range(0, 10));
  REQUIRE(seen.reaches(10, 15s));
  CHECK(seen.entries() == ids_of(0, 10));
}

TEST_CASE_FIXTURE(JetStreamWorld, "scheduled events survive a restart of the server") {
  const auto bus = open();
  Record seen;
  const auto subscription = bus->subscribe({.name = "n"}, seen.ids());
  bus->publish_after(1s, numbered_range(0, 10));
  REQUIRE(eventually([&] { return has_releaser(plain); }));
  server().stop();
  server().start();
  bus->publish_after(1s, numbered_range(10, 20));
  CHECK(eventually([&] { return distinct(seen.entries()) == ids_of(0, 20); }));
}

TEST_CASE_FIXTURE(JetStreamWorld, "a recreated stream of scheduled events releases nothing early") {
  const auto bus = open();
  Record seen;
  const auto subscription = bus->subscribe({}, seen.ids());
  bus->publish_after(0ms, numbered(0));
  REQUIRE(seen.reaches(1));
  bus->publish_after(700ms, numbered_range(-5, 0));
  plain.api().delete_stream(scheduled_stream);
  bus->publish_after(1h, numbered_range(10, 20));
  bus->publish_after(1s, numbered(1));
  REQUIRE(seen.reaches(2));
  CHECK(seen.entries() == ids_of(0, 2));
}

TEST_CASE("scheduled events are released on a cluster that loses a server") {
  rig::NatsCluster cluster;
  const auto bus = open(cluster.address(), {.logger = {}});
  Record seen;
  const auto subscription = bus->subscribe({.name = "n"}, seen.ids());
  bus->publish_after(1h, numbered(-1));
  bus->publish_after(1s, numbered_range(0, 100));
  cluster[0].kill();
  bus->publish_after(0ms, numbered_range(100, 200));
  CHECK(eventually([&] { return distinct(seen.entries()) == ids_of(0, 200); }, 60s));
  CHECK(bus->cancel_scheduled("-1"));
}

TEST_CASE_FIXTURE(JetStreamWorld, "publish callbacks hear of failures that come later") {
  const auto bus = open({.publish_timeout = 500ms});
  server().signal(SIGSTOP);
  Record failures;
  for (int i = 0; i < 10; ++i) {
    bus->publish_async(numbered(i), [&](const std::optional<Error>& failure) {
      failures.add(failure ? "failed" : "published");
    });
  }
  bus->publish_async(numbered(10));
  const auto error = thrown_by<PublishError>([&] { bus->flush(); });
  server().signal(SIGCONT);
  REQUIRE(error.failures().size() == 1);
  CHECK(error.failures()[0].events.size() == 1);
  CHECK(failures.entries() == Strings(10, "failed"));
  CHECK(bus->close().empty());
}

}  // namespace busway::test
