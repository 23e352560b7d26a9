#include <csignal>
#include <thread>

#include "base/thread.h"
#include "tests/jetstream/jetstream_world.h"

namespace busway::test {
namespace {

std::string address_of(const rig::Proxy& proxy) {
  return "nats://127.0.0.1:" + std::to_string(proxy.port());
}

Strings failed_ids(const PublishError& error) {
  Strings ids;
  for (const PublishFailure& failure : error.failures()) {
    for (const Event& event : failure.events) ids.emplace_back(event.id());
  }
  return ids;
}

}  // namespace

TEST_CASE_FIXTURE(JetStreamWorld,
                  "two kills of the server under load lose nothing and store nothing twice") {
  Record states;
  const auto bus =
      open({.jetstream = {.ack_wait = 2s, .on_state_change = [&](ConnectionState state) {
                            states.add(state == ConnectionState::connected ? "up" : "down");
                          }}});
  // A plain subscriber turns "no responders" into silence.
  const auto listener =
      plain.connection.listen("busway.events.>", [](const jetstream::Message&) {});
  Record seen;
  const auto subscription = bus->subscribe({.name = "n"}, seen.ids());
  std::atomic<int> published = 0;
  std::jthread publisher = start_thread("test-publisher", [&](const std::stop_token& stop) {
    for (; !stop.stop_requested() && published < 500'000; published += 10) {
      bus->publish(numbered_range(published, published + 10, published % 20 == 0 ? "a" : "b"));
    }
  });
  for (int kill = 0; kill < 2; ++kill) {
    REQUIRE(seen.reaches(seen.size() + 3000));
    server().kill();
    REQUIRE(eventually([&] { return bus->state() == ConnectionState::reconnecting; }));
    server().start();
    REQUIRE(states.reaches(2 * std::size_t(kill + 1)));
  }
  REQUIRE(seen.reaches(seen.size() + 3000));
  publisher = {};
  bus->wait_idle();
  CHECK(distinct(seen.entries()) == ids_of(0, published));
  CHECK(sorted(run({.name = "afterwards"})) == ids_of(0, published));
  CHECK(states.entries() == Strings{"down", "up", "down", "up"});
  bus->close();
}

TEST_CASE_FIXTURE(JetStreamWorld, "a program may start before its server") {
  server().kill();
  Strings seen;
  std::jthread program = start_thread("test-opener", [&] {
    open()->publish(numbered(0));
    seen = run({.name = "n"});
  });
  {
    // The first connection attempts reach a port that accepts and then closes.
    const rig::Socket listener = rig::Socket::listen(server().port());
    for (int tries = 0; tries < 6; ++tries) listener.accept().write("-ERR 'Not yet'\r\n");
  }
  server().start();
  program.join();
  CHECK(seen == Strings{"0"});
}

TEST_CASE_FIXTURE(JetStreamWorld, "the bus detects a frozen server and reconnects") {
  const auto bus = open();
  server().signal(SIGSTOP);
  CHECK(eventually([&] { return bus->state() == ConnectionState::reconnecting; }, 15s));
  bus->publish_async(numbered(0));
  server().signal(SIGCONT);
  bus->flush();
  CHECK(run({.name = "n"}) == Strings{"0"});
}

TEST_CASE_FIXTURE(JetStreamWorld, "lost confirmations are retried without a second copy") {
  rig::Proxy proxy(server().port());
  const auto bus = busway::open(address_of(proxy), {.logger = {}});
  proxy.drop_replies();
  bus->publish_async(numbered_range(0, 3000));
  REQUIRE(eventually([&] { return plain.api().stream(events_stream).messages > 0; }));
  proxy.cut();
  proxy.heal();
  bus->flush();
  CHECK(run({.name = "n"}) == ids_of(0, 3000));
}

TEST_CASE_FIXTURE(JetStreamWorld,
                  "a timeout is an unknown outcome and every failure names its events") {
  rig::Proxy proxy(server().port());
  const auto bus = busway::open(address_of(proxy), {.publish_timeout = 1s, .logger = {}});
  proxy.drop_replies();
  const auto unknown = thrown_by<PublishError>([&] { bus->publish(numbered_range(0, 3)); });
  CHECK(unknown.code() == ErrorCode::outcome_unknown);
  check_mentions(unknown.what(), {"outcome unknown"});
  CHECK(failed_ids(unknown) == ids_of(0, 3));

  proxy.cut();
  REQUIRE(eventually([&] { return bus->state() == ConnectionState::reconnecting; }));
  for (int i = 3; i < 2000; ++i) bus->publish_async(numbered(i, i % 2 == 0 ? "a" : "b"));
  const auto unsent = thrown_by<PublishError>([&] { bus->flush(); });
  CHECK(unsent.code() == ErrorCode::unavailable);
  CHECK(sorted(failed_ids(unsent)) == ids_of(3, 2000));
  bus->flush();

  proxy.heal();
  REQUIRE(eventually([&] { return bus->state() == ConnectionState::connected; }));
  for (const PublishFailure& failure : unsent.failures()) bus->publish(failure.events);
  CHECK(sorted(run({.name = "n"})) == ids_of(0, 2000));
}

TEST_CASE_FIXTURE(JetStreamWorld, "one thread's flush does not hide a failure from another") {
  const auto bus = open({.publish_timeout = 200ms});
  server().kill();
  bus->publish_async(numbered(0));
  start_thread("test-publisher", [&] {
    CHECK(failed_ids(thrown_by<PublishError>([&] { bus->flush(); })) == Strings{"0"});
  }).join();
  CHECK(failed_ids(thrown_by<PublishError>([&] { bus->flush(); })) == Strings{"0"});
}

TEST_CASE_FIXTURE(JetStreamWorld, "the buffer is bounded while the server is away") {
  const auto bus = open({.publish_timeout = 500ms, .jetstream = {.buffer_bytes = mebibyte}});
  server().kill();
  int accepted = 0;
  const Error error = thrown_by([&] {
    for (; accepted < 10'000; ++accepted) bus->publish_async(numbered(accepted, "a", 10'000));
  });
  CHECK(error.code() == ErrorCode::full);
  CHECK(accepted < 320);
  CHECK(bus->close(0ms).unpublished == accepted);
}

TEST_CASE_FIXTURE(JetStreamWorld, "a deleted consumer is made again and loses nothing") {
  const auto bus = open();
  Record named;
  Record unnamed;
  const auto first = bus->subscribe({.name = "n"}, named.ids());
  const auto second = bus->subscribe({}, unnamed.ids());
  bus->publish(numbered_range(0, 10));
  bus->wait_idle();
  plain.api().delete_consumer(events_stream, "n");
  plain.api().delete_consumer(events_stream, second.name());
  bus->publish(numbered_range(10, 20));
  bus->wait_idle(15s);
  CHECK(distinct(named.entries()) == ids_of(0, 20));
  CHECK(distinct(unnamed.entries()) == ids_of(0, 20));
  CHECK(eventually([&] { return log.has("\"n\" was gone"); }));
}

TEST_CASE_FIXTURE(JetStreamWorld, "a deleted stream or an emptied store is made again") {
  const auto bus = open();
  for (int i = 0; i < 5; ++i) bus->publish(numbered(-1));
  Record named;
  Record unnamed;
  const auto first = bus->subscribe({.name = "n", .start = Start::Now{}}, named.ids());
  const auto second = bus->subscribe({}, unnamed.ids());
  plain.api().delete_stream(events_stream);
  for (int i = 0; i < 10; ++i) bus->publish(numbered(i));
  bus->wait_idle(15s);
  CHECK(log.has("busway_events was gone"));

  server().kill();
  server().wipe_store();
  server().start();
  for (int i = 10; i < 30; ++i) bus->publish(numbered(i));
  bus->wait_idle(15s);
  CHECK(named.entries() == ids_of(0, 30));
  CHECK(unnamed.entries() == ids_of(0, 30));
}

TEST_CASE_FIXTURE(JetStreamWorld,
                  "an unnamed subscriber whose consumer expired in an outage is told of the gap") {
  const auto publisher = open_cramped();
  rig::Proxy proxy(server().port());
  const auto bus = busway::open(address_of(proxy), {.logger = {}});
  Record seen;
  const auto subscription = bus->subscribe({}, seen.ids());
  proxy.cut();
  plain.api().delete_consumer(events_stream, subscription.name());
  for (int i = 0; i < 300; ++i) publisher->publish(numbered(i, "a", 10'000));
  proxy.heal();
  REQUIRE(eventually([&] { return seen.has("299"); }));
  CHECK(subscription.stats().gaps > 0);
}

namespace {

bool has_every_replica(PlainClient& plain, const std::string& route) {
  const std::string info = plain.ask("$JS.API." + route);
  return contains(info, R"("current":true)") && !contains(info, R"("current":false)");
}

// About one start in thirty, a killed 2.10 server does not rejoin its streams' Raft groups.
bool rejoin(rig::NatsServer& server) {
  for (int starts = 0; starts < 5; ++starts) {
    server.kill();
    server.start();
    PlainClient plain(server.host_and_port());
    const auto is_back = [&] {
      return has_every_replica(plain, "STREAM.INFO.busway_events") &&
             has_every_replica(plain, "CONSUMER.INFO.busway_events.n");
    };
    if (eventually(is_back, 15s)) return true;
  }
  return false;
}

}  // namespace

TEST_CASE("a cluster gets three replicas and survives new leaders and a lost server") {
  rig::NatsCluster cluster;
  const auto bus = open(cluster.address(), {.logger = {}, .jetstream = {.ack_wait = 2s}});
  CHECK(Admin(cluster.address()).streams().at(0).replicas == 3);
  Record seen;
  const auto subscription = bus->subscribe({.name = "n", .channels = {"a", "b"}}, seen.ids());
  Record unnamed_seen;
  const auto unnamed = bus->subscribe({}, unnamed_seen.ids());
  int next = 0;
  const auto check_flow = [&] {
    for (const int end = next + 100; next < end; ++next) {
      bus->publish_async(numbered(next, next % 2 == 0 ? "a" : "b"));
    }
    bus->flush();
    bus->wait_idle();
    CHECK(distinct(seen.entries()) == ids_of(0, next));
    CHECK(distinct(unnamed_seen.entries()) == ids_of(0, next));
  };
  check_flow();
  PlainClient plain(cluster[0].host_and_port());
  for (const char* route :
       {"CONSUMER.LEADER.STEPDOWN.busway_events.n", "STREAM.LEADER.STEPDOWN.busway_events"}) {
    check_mentions(plain.ask(std::string("$JS.API.") + route), {R"("success":true)"});
    check_flow();
  }
  for (std::size_t server = 0; server < 3; ++server) {
    cluster[server].kill();
    check_flow();
    // Wait until it has rejoined, or the next kill would lose the quorum.
    REQUIRE(rejoin(cluster[server]));
  }
}

}  // namespace busway::test
