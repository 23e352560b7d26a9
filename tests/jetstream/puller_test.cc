#include "jetstream/puller.h"

#include <csignal>
#include <thread>

#include "tests/common/checks.h"
#include "tests/common/plain_client.h"
#include "tests/support/nats_server.h"

namespace busway::test {
namespace {

constexpr auto quick_redelivery = 1s;

/// A stream of ten messages, and its consumer "c".
struct PullerWorld {
  PullerWorld() {
    plain.api().create_stream({.name = events_stream,
                               .subjects = "busway.events.>",
                               .description = "",
                               .max_bytes = 1U << 30U,
                               .replicas = 1});
    store(10);
    plain.api().put_consumer(events_stream,
                             {.name = "c", .durable = true, .filters = {"busway.events.>"}});
  }

  void store(int messages) {
    for (int i = 0; i < messages; ++i) plain.store({"busway.events.a", "data"});
  }

  jetstream::Delivered take_one() { return take_one(puller); }

  static jetstream::Delivered take_one(jetstream::Puller& from) {
    std::optional<jetstream::Delivered> delivered;
    REQUIRE(eventually([&] {
      from.want(1);
      delivered = from.next(100ms);
      return delivered.has_value();
    }));
    return *std::move(delivered);
  }

  std::string info() { return plain.ask("$JS.API.CONSUMER.INFO.busway_events.c"); }

  jetstream::ConsumerInfo consumer() {
    return plain.api().find_consumer(events_stream, "c").value();
  }

  rig::NatsServer server;
  PlainClient plain{server.host_and_port()};
  jetstream::Puller puller{plain.connection, events_stream, "c"};
};

/// `holder` has the first message in hand, and has acknowledged all others.
struct HandOverWorld : PullerWorld {
  HandOverWorld() : held(take_one(holder).stamp) {
    for (int i = 1; i < 10; ++i) holder.acknowledge({take_one(holder).stamp});
    holder.confirm_acknowledgements(10s);
  }

  void wait_for_pull() {
    REQUIRE(eventually([&] {
      other.next(0ms);
      other.want(10);
      return contains(info(), R"("num_waiting":1)");
    }));
  }

  jetstream::Puller holder{plain.connection, events_stream, "c"};
  jetstream::Puller other{plain.connection, events_stream, "c"};
  jetstream::MessageId held;
};

using Sequences = std::vector<std::uint64_t>;

Sequences sequences(std::uint64_t first, std::uint64_t last) {
  Sequences all;
  while (first <= last) all.push_back(first++);
  return all;
}

/// `puller` is driven as a group's leader drives it. `former` is an earlier leader.
struct OrderWorld : PullerWorld {
  OrderWorld() { create_consumer(1); }

  void create_consumer(std::uint64_t start, std::chrono::milliseconds ack_wait = quick_redelivery) {
    plain.api().delete_consumer(events_stream, "c");
    plain.api().put_consumer(events_stream, {.name = "c",
                                             .durable = true,
                                             .filters = {"busway.events.>"},
                                             .start = start,
                                             .ack_wait = ack_wait});
  }

  void begin() { puller.resume_in_order(consumer()); }

  void step() {
    if (puller.resuming() && plain.connection.connected() && Clock::now() >= count_at) {
      count_at = Clock::now() + 250ms;
      puller.resume_in_order(consumer());
    }
    puller.want(1);
    puller.keep_alive(100ms);
    if (const auto delivered = puller.next(10ms)) taken.push_back(delivered->stamp);
  }

  /// The next messages that come out. They stay unacknowledged.
  Sequences take(std::size_t count) {
    taken.clear();
    REQUIRE(eventually([&] {
      step();
      return taken.size() == count;
    }));
    Sequences all;
    for (const jetstream::MessageId& stamp : taken) all.push_back(stamp.sequence);
    return all;
  }

  /// Runs the puller, and checks that it lets nothing out.
  void expect_nothing_until(const std::function<bool()>& condition) {
    taken.clear();
    REQUIRE(eventually([&] {
      step();
      return condition();
    }));
    CHECK(taken.empty());
  }

  jetstream::Puller former{plain.connection, events_stream, "c"};
  std::vector<jetstream::MessageId> taken;
  Deadline count_at;
};

}  // namespace

TEST_CASE_FIXTURE(PullerWorld, "a redelivery that crosses its acknowledgement is left out") {
  const jetstream::Delivered first = take_one();
  plain.ask(std::string(first.message.reply()), "-NAK");
  puller.want(1);
  REQUIRE(eventually([&] { return contains(info(), R"("num_redelivered":1)"); }));
  puller.acknowledge({first.stamp});
  CHECK(take_one().stamp.sequence == 2);
}

TEST_CASE_FIXTURE(PullerWorld, "acknowledgements that wait for others leave when the flow ends") {
  std::vector<jetstream::MessageId> stamps(10);
  for (jetstream::MessageId& stamp : stamps) stamp = take_one().stamp;
  for (const jetstream::MessageId& stamp : stamps) puller.acknowledge({stamp});
  // One call may find only the status of an earlier pull.
  CHECK(eventually([&] { return !puller.next(10ms) && consumer().floor == 10; }));
}

TEST_CASE_FIXTURE(PullerWorld, "acknowledgements that are given together leave together") {
  puller.acknowledge({take_one().stamp, take_one().stamp});
  CHECK(eventually([&] { return consumer().floor == 2; }));
}

TEST_CASE_FIXTURE(PullerWorld, "a pull that expires amid a flow is followed by the next") {
  const std::jthread publisher([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) store(1);
  });
  for (const Stopwatch stopwatch; stopwatch.elapsed() < 3s;) {
    puller.want(1'000'000);
    if (const auto delivered = puller.next(1s)) puller.acknowledge({delivered->stamp});
  }
  // Giving up on a pull would have raised it.
  CHECK(!puller.take_suspicion());
}

TEST_CASE_FIXTURE(HandOverWorld, "what is given back comes next, after an idle puller has left") {
  wait_for_pull();
  other.give_back_all(deadline_after(10s));
  holder.give_back_all(deadline_after(10s));
  CHECK(take_one(other).stamp.sequence == 1);
}

TEST_CASE_FIXTURE(HandOverWorld, "what is given back comes next, though a pull has just run out") {
  other.want(1);
  for (int round = 0; round < 10; ++round) {
    holder.give_back(held, 50ms);
    REQUIRE(take_one(other).stamp.sequence == 1);
    wait_for_pull();
    other.give_back(held, 50ms);
    info();
    // When the server wakes, the pull's time and the message's delay are both up.
    server.signal(SIGSTOP);
    std::this_thread::sleep_for(150ms);
    server.signal(SIGCONT);
    REQUIRE(take_one(other).stamp.sequence == 1);
    other.give_back_all(deadline_after(10s));
    REQUIRE(take_one(holder).stamp.sequence == 1);
  }
}

TEST_CASE_FIXTURE(PullerWorld, "the pull of a frozen puller ends before a standby takes over") {
  jetstream::Puller frozen(plain.connection, events_stream, "c");
  for (int i = 0; i < 10; ++i) take_one(frozen);
  frozen.want(1);
  REQUIRE(eventually([&] { return contains(info(), R"("num_waiting":1)"); }));
  CHECK(eventually([&] { return contains(info(), R"("num_waiting":0)"); }, 8s));
}

TEST_CASE_FIXTURE(OrderWorld, "an ordered puller with nothing missing never holds back") {
  former.acknowledge({take_one(former).stamp});
  former.give_back_all(deadline_after(10s));
  begin();
  for (std::uint64_t sequence = 2; sequence <= 10; ++sequence) {
    CHECK(take_one().stamp.sequence == sequence);
    CHECK(!puller.resuming());
  }
}

TEST_CASE_FIXTURE(OrderWorld, "an ordered puller waits for what a dead one left") {
  take_one(former);
  former.acknowledge({take_one(former).stamp});
  take_one(former);
  begin();
  CHECK(take(9) == Sequences{1, 3, 4, 5, 6, 7, 8, 9, 10});
}

TEST_CASE_FIXTURE(OrderWorld, "an ordered puller waits for a delivery that went elsewhere") {
  begin();
  CHECK(take(2) == sequences(1, 2));
  take_one(former);
  CHECK(take(8) == sequences(3, 10));
}

TEST_CASE_FIXTURE(OrderWorld, "an ordered puller notices that its first delivery went elsewhere") {
  begin();
  take_one(former);
  CHECK(take(10) == sequences(1, 10));
}

TEST_CASE_FIXTURE(OrderWorld, "an ordered puller does not wait for what it gave back") {
  create_consumer(1, 1min);
  begin();
  puller.give_back(take_one().stamp, 1min);
  take_one(former);
  expect_nothing_until([&] { return puller.resuming(); });
  former.give_back_all(deadline_after(10s));
  CHECK(take(9) == sequences(2, 10));
}

TEST_CASE_FIXTURE(OrderWorld, "a late acknowledgement does not hide a missing message") {
  create_consumer(1, 1min);
  take_one(former);
  const jetstream::Delivered second = take_one(former);
  begin();
  plain.ask(std::string(second.message.reply()), "-NAK");
  expect_nothing_until([&] { return consumer().delivered >= 4; });
  former.acknowledge({second.stamp});
  expect_nothing_until([&] { return consumer().delivered >= 7; });
  former.give_back_all(deadline_after(10s));
  CHECK(take(10) == sequences(1, 10));
}

TEST_CASE_FIXTURE(OrderWorld, "an ordered puller stops waiting, but not while the server is down") {
  // As a request, so that the server has the delay of an hour before it is frozen.
  plain.ask(std::string(take_one(former).message.reply()), R"(-NAK {"delay":3600000000000})");
  begin();
  server.signal(SIGSTOP);
  for (const Stopwatch frozen; frozen.elapsed() < quick_redelivery + 2500ms;) {
    puller.want(1);
    CHECK(!puller.next(50ms));
  }
  server.signal(SIGCONT);
  const Stopwatch thawed;
  expect_nothing_until([&] { return thawed.elapsed() > quick_redelivery; });
  CHECK(take(9) == sequences(2, 10));
}

TEST_CASE_FIXTURE(OrderWorld, "an ordered puller goes on when its consumer is recreated") {
  begin();
  CHECK(take(3) == sequences(1, 3));
  create_consumer(7, 1min);
  CHECK(take(4) == sequences(7, 10));
}

TEST_CASE_FIXTURE(OrderWorld, "an ordered puller repeats nothing when a killed server forgets") {
  begin();
  CHECK(take(5) == sequences(1, 5));
  puller.acknowledge(taken);
  server.kill();
  server.start();
  CHECK(take(5) == sequences(6, 10));
}

TEST_CASE_FIXTURE(OrderWorld, "an ordered puller shares with a client that keeps pulling") {
  create_consumer(1, 8s);
  store(90);
  begin();
  // Holding back would last until the other client's messages are delivered again.
  const Stopwatch stopwatch;
  std::uint64_t seen = 0;
  CHECK(eventually([&] {
    if (consumer().consumer_sequence > seen) seen = take_one(former).consumer_sequence;
    step();
    return taken.size() >= 20;
  }));
  CHECK(!puller.resuming());
  CHECK(stopwatch.elapsed() < 8s);
}

}  // namespace busway::test
