#include <csignal>
#include <thread>

#include "tests/jetstream/jetstream_world.h"

namespace busway::test {

TEST_CASE_FIXTURE(JetStreamWorld, "an event is acknowledged only after its handler has returned") {
  const auto bus = open();
  Gate gate;
  Record seen;
  const auto subscription = bus->subscribe({.name = "n"}, gate.before(seen));
  bus->publish(numbered(0));
  REQUIRE(gate.reached());
  CHECK(plain.api().consumers(events_stream).at(0).unacknowledged == 1);
  gate.open();
  bus->wait_idle();
  CHECK(plain.api().consumers(events_stream).at(0).unacknowledged == 0);
}

TEST_CASE_FIXTURE(JetStreamWorld,
                  "a handler that outlasts ack_wait runs once and so does what waits") {
  const auto bus = open({.jetstream = {.ack_wait = 2s}});
  Record seen;
  const auto handler = [&](const Event& event) {
    seen.add(event.id());
    if (event.id() == "100") std::this_thread::sleep_for(5s);
  };
  const auto first = bus->subscribe({.name = "n"}, handler);
  const auto second = bus->subscribe({.name = "n"}, handler);
  for (int i = 0; i < 200; ++i) bus->publish_async(numbered(i, i % 2 == 0 ? "a" : "b"));
  for (int i = 200; i < 210; ++i) bus->publish(numbered(i));
  bus->wait_idle();
  CHECK(seen.sorted() == ids_of(0, 210));
}

TEST_CASE_FIXTURE(JetStreamWorld, "an unnamed subscriber outlives a handler that takes very long") {
  const auto bus = open();
  Gate gate;
  Record seen;
  const auto subscription = bus->subscribe({}, gate.before(seen));
  for (int i = 0; i < 3; ++i) bus->publish(numbered(i));
  // Its consumer expires after 30 seconds without a pull.
  CHECK_THROWS_AS(bus->wait_idle(33s), Error);
  gate.open();
  bus->wait_idle();
  CHECK(seen.entries() == ids_of(0, 3));
  CHECK(!log.has("was gone"));
}

TEST_CASE_FIXTURE(JetStreamWorld,
                  "retries that outlast ack_wait keep their delays and never overlap") {
  const auto bus = open({.jetstream = {.ack_wait = 2s}});
  Record seen;
  const auto handler = [&](const Event& event, const Delivery& delivery) {
    seen.add(std::string(event.id()) + "#" + std::to_string(delivery.attempt));
    if (delivery.attempt < 4) throw std::runtime_error("again");
  };
  const SubscribeOptions options{.name = "n", .retry = {.backoff = 500ms}};
  const auto first = bus->subscribe(options, handler);
  const auto second = bus->subscribe(options, handler);
  const Stopwatch stopwatch;
  bus->publish(numbered(0));
  bus->wait_idle();
  CHECK(stopwatch.elapsed() >= 3500ms);
  CHECK(seen.entries() == Strings{"0#1", "0#2", "0#3", "0#4"});
}

TEST_CASE_FIXTURE(JetStreamWorld,
                  "members that wait to retry do not stall the rest of their name") {
  const auto bus = open({.jetstream = {.events_per_frame = 1}});
  Record failed;
  Record seen;
  std::vector<Subscription> members(11);
  for (Subscription& member : members) {
    member = bus->subscribe({.name = "n"}, [&](const Event& event) {
      (event.type() == "bad" ? failed : seen).add(event.id());
      if (event.type() == "bad") throw RetryAfter(1min);
    });
  }
  bus->publish(numbered_range(0, 10, "bad"));
  REQUIRE(failed.reaches(10));
  bus->publish(numbered(10, "good"));
  CHECK(seen.reaches(1));
  CHECK(members[0].stats().backlog >= 10);
  CHECK(bus->close(0ms).unhandled >= 10);
}

TEST_CASE_FIXTURE(JetStreamWorld, "two processes share slow jobs and another name gets them all") {
  const MemberProcess first(address(), 700ms, 2s);
  const MemberProcess second(address(), 700ms, 2s);
  open({.jetstream = {.events_per_frame = 1}})->publish(numbered_range(0, 10));
  REQUIRE(eventually([&] { return Admin(address()).owed("worker") == 0; }));
  CHECK(sorted(joined(first.handled(), second.handled())) == ids_of(0, 10));
  CHECK(first.handled().size() >= 3);
  CHECK(second.handled().size() >= 3);
  CHECK(run({.name = "other"}) == ids_of(0, 10));
}

TEST_CASE_FIXTURE(JetStreamWorld,
                  "with default settings a killed member's work moves within 15 seconds") {
  MemberProcess doomed(address(), 20ms, JetStreamOptions().ack_wait);
  const auto bus = open();
  bus->publish(numbered_range(0, 1000));
  REQUIRE(eventually([&] { return doomed.handled().size() >= 160; }));
  doomed.kill();
  Record seen;
  const auto heir = bus->subscribe({.name = "worker"}, seen.ids());
  CHECK(seen.reaches(1, 15s));
  bus->wait_idle();
  const Strings all = joined(doomed.handled(), seen.entries());
  CHECK(distinct(all) == ids_of(0, 1000));
  // At 50 events a second, this is under two seconds' worth.
  CHECK(all.size() < 1100);
}

TEST_CASE_FIXTURE(JetStreamWorld, "an event that kills its process becomes a dead letter alone") {
  const auto bus = open();
  std::vector<Event> events;
  events.reserve(200);
  for (int i = 0; i < 200; ++i) events.push_back(numbered(i, i % 2 == 0 ? "a" : "b"));
  const Event poison({.id = "poison", .type = "a", .subject = "poison"});
  events.insert(events.begin() + 120, poison);
  bus->publish(events);
  Strings handled;
  int deaths = 0;
  for (bool finished = false; !finished && deaths < 10;) {
    MemberProcess member(address(), 0ms);
    REQUIRE(eventually([&] { return !member.running() || Admin(address()).owed("worker") == 0; },
                       1min));
    finished = member.running();
    deaths += finished ? 0 : 1;
    handled = joined(handled, member.handled());
  }
  CHECK(deaths == 4);
  CHECK(distinct(handled) == ids_of(0, 200));
  const auto letters = bus->dead_letters();
  REQUIRE(letters.size() == 1);
  CHECK((letters[0].event == poison));
  check_mentions(letters[0].reason, {"process died"});
}

TEST_CASE_FIXTURE(JetStreamWorld, "a standby takes over in order from a killed or paused member") {
  for (const int signal : {SIGKILL, SIGSTOP}) {
    const std::string place = server().address("s" + std::to_string(signal));
    const MemberProcess active(place, 10ms, 2s, /*exclusive=*/true);
    const MemberProcess standby(place, 0ms, 2s, /*exclusive=*/true);
    const auto bus = busway::open(place, {.jetstream = {.events_per_frame = 20}});
    for (int i = 0; i < 600; ++i) bus->publish_async(numbered(i, i % 2 == 0 ? "a" : "b"));
    REQUIRE(eventually([&] { return active.handled().size() >= 50; }));
    CHECK(standby.handled().empty());
    active.signal(signal);
    REQUIRE(eventually([&] { return Admin(place).owed("worker") == 0; }));
    const Strings before = active.handled();
    const Strings after = standby.handled();
    CHECK(after == ids_of(std::stoi(after.at(0)), 600));
    CHECK(distinct(joined(before, after)) == ids_of(0, 600));

    active.signal(SIGCONT);
    bus->publish(numbered(600));
    REQUIRE(eventually([&] { return standby.handled().back() == "600"; }));
    CHECK(active.handled().size() <= before.size() + 1);
  }
}

TEST_CASE_FIXTURE(JetStreamWorld, "a new member goes on as soon as the last one has left") {
  const auto bus = open({.jetstream = {.events_per_frame = 1, .ack_wait = 10min}});
  bus->subscribe({.name = "n"}, [](const Event&) {}).unsubscribe();
  bus->publish(numbered_range(0, 1000));
  const auto take_as_leaver = [&] {
    const auto reply = plain.connection.request({"$JS.API.CONSUMER.MSG.NEXT.busway_events.n"}, 10s);
    return std::string(reply.message.value().reply());
  };
  const std::string finished = take_as_leaver();
  Record seen;
  const auto member = bus->subscribe({.name = "n"}, seen.ids());
  REQUIRE(eventually([&] { return plain.api().consumers(events_stream).at(0).delivered > 1; }));
  Strings unfinished(500);
  std::ranges::generate(unfinished, take_as_leaver);
  for (const std::string& reply : unfinished) plain.ask(reply, "-NAK");
  plain.ask(finished, "+ACK");
  REQUIRE(seen.reaches(999));
  CHECK(seen.entries() == ids_of(1, 1000));
}

TEST_CASE_FIXTURE(JetStreamWorld, "sixteen members on single events lose and repeat nothing") {
  const auto bus = open({.jetstream = {.events_per_frame = 1}});
  Record seen;
  std::vector<Subscription> members(16);
  for (Subscription& member : members) member = bus->subscribe({.name = "n"}, seen.ids());
  // Long enough for many pulls to expire as messages arrive.
  int count = 0;
  for (const Stopwatch stopwatch; stopwatch.elapsed() < 1s;) bus->publish(numbered(count++));
  bus->wait_idle();
  CHECK(seen.sorted() == ids_of(0, count));
}

TEST_CASE_FIXTURE(JetStreamWorld,
                  "a burst to many subscribers of one bus does not overrun a connection") {
  const auto bus = open();
  Record seen;
  std::vector<Subscription> subscriptions(120);
  for (Subscription& subscription : subscriptions) subscription = bus->subscribe({}, seen.ids());
  for (int i = 0; i < 2; ++i) bus->publish_async(numbered(i, "a", 1'000'000));
  bus->wait_idle();
  CHECK(seen.size() == 2 * subscriptions.size());
  CHECK(!contains(server().log(), "Slow Consumer"));
}

TEST_CASE_FIXTURE(JetStreamWorld, "a slow handler behind a burst holds little of it") {
  const auto bus = open({.jetstream = {.events_per_frame = 10}});
  bus->publish(numbered_range(0, 100'000));
  Gate gate;
  Record seen;
  const auto subscription = bus->subscribe({.name = "n", .queue_events = 1000},
                                           [&](const Event& event, const Delivery& delivery) {
                                             if (event.id() == "50000") gate.pass(delivery);
                                             seen.add(event.id());
                                           });
  REQUIRE(gate.reached());
  CHECK(subscription.stats().backlog == 50'000);
  CHECK(plain.api()
            .find_consumer(events_stream, "n")
            .value_or(jetstream::ConsumerInfo())
            .unacknowledged < 150);
  gate.open();
  bus->wait_idle();
  CHECK(seen.entries() == ids_of(0, 100'000));
}

}  // namespace busway::test
