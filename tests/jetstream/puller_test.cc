#include "jetstream/puller.h"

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

  jetstream::Delivered take_one() {
    std::optional<jetstream::Delivered> delivered;
    REQUIRE(eventually([&] {
      puller.want(1);
      delivered = puller.next(100ms);
      return delivered.has_value();
    }));
    return *std::move(delivered);
  }

  jetstream::ConsumerInfo consumer() {
    return plain.api().find_consumer(events_stream, "c").value();
  }

  jetstream::Puller puller{plain.connection, events_stream, "c"};
};

}  // namespace

TEST_CASE_FIXTURE(PullerWorld, "a redelivery that crosses its acknowledgement is left out") {
  const jetstream::Delivered first = take_one();
  plain.ask(std::string(first.message.reply()), "-NAK");
  puller.want(1);
  REQUIRE(eventually([&] {
    return contains(plain.ask("$JS.API.CONSUMER.INFO.busway_events.c"), R"("num_redelivered":1)");
  }));
  puller.acknowledge({first.stamp});
  CHECK(take_one().stamp.sequence == 2);
}

TEST_CASE_FIXTURE(PullerWorld, "acknowledgements that wait for others leave when the flow ends") {
  std::vector<jetstream::Stamp> stamps(10);
  for (jetstream::Stamp& stamp : stamps) stamp = take_one().stamp;
  for (const jetstream::Stamp& stamp : stamps) puller.acknowledge({stamp});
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

}  // namespace busway::test
