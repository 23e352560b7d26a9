#include "jetstream/puller.h"

#include <csignal>
#include <thread>

#include "tests/jetstream/jetstream_world.h"

namespace busway::test {
namespace {

struct PullerWorld : JetStreamWorld {
  PullerWorld() {
    open({.jetstream = {.events_per_frame = 1}})->publish(numbered_range(0, 10));
    plain.api().put_consumer(events_stream,
                             {.name = "c", .durable = true, .filters = {"busway.events.>"}});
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
  const auto bus = open({.jetstream = {.events_per_frame = 1}});
  const std::jthread publisher([&](const std::stop_token& stop) {
    for (int i = 10; !stop.stop_requested(); ++i) bus->publish(numbered(i));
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
    server().signal(SIGSTOP);
    std::this_thread::sleep_for(150ms);
    server().signal(SIGCONT);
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

}  // namespace busway::test
