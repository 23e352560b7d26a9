#include <future>

#include "tests/common/world.h"

namespace busway::test {
namespace {

/// Records the ID on success, and otherwise the error's message.
PublishCallback outcome_into(Record& record, int id) {
  return [&record, id](const std::optional<Error>& failure) {
    record.add(failure ? failure->what() : std::to_string(id));
  };
}

}  // namespace

CONFORMANCE("each publish callback has run once when flush returns") {
  const auto bus = world.open();
  Record seen;
  Record outcomes;
  const auto subscription = bus->subscribe({}, seen.ids());
  for (int i = 0; i < 3000; ++i) {
    bus->publish_async(numbered(i, i % 2 == 0 ? "a" : "b"), outcome_into(outcomes, i));
  }
  bus->flush();
  CHECK(outcomes.sorted() == ids_of(0, 3000));
  bus->wait_idle();
  CHECK(seen.entries() == ids_of(0, 3000));
  CHECK(bus->close().empty());
  CHECK(outcomes.size() == 3000);
}

CONFORMANCE("a failure goes to the publish callback and not to flush") {
  const auto bus = world.open_cramped({.publish_timeout = 500ms});
  Gate gate;
  Record seen;
  Record outcomes;
  const auto subscription =
      bus->subscribe({.name = "slow", .queue_bytes = World::cramped_queue}, gate.before(seen));
  int sent = 0;
  for (; sent < 100 && !outcomes.has("full"); ++sent) {
    bus->publish_async(numbered(sent, "large", 100'000), outcome_into(outcomes, sent));
    CHECK_NOTHROW(bus->flush());
  }
  CHECK(outcomes.has("full"));
  gate.open();
  CHECK(bus->close().empty());
  CHECK(seen.size() == sent - 1);
  bus->publish_async(numbered(0), outcome_into(outcomes, 0));
  REQUIRE(outcomes.reaches(sent + 1));
  CHECK(outcomes.entries().back() == "the bus is closed");
}

CONFORMANCE("an invalid call throws and does not run its publish callback") {
  Record outcomes;
  auto bus = world.open();
  const Event durable({.id = "1", .type = "work.mine", .time = Time::now()});
  CHECK(thrown_by([&] { bus->publish_async(durable, outcome_into(outcomes, 0)); }).code() ==
        ErrorCode::durable_channel);
  check_mentions(refusal_of([&] { bus->publish_async(numbered(0), PublishCallback()); }),
                 {"empty"});
  bus.reset();
  CHECK(outcomes.size() == 0);
}

CONFORMANCE("a publish callback may throw or call the bus or destroy it") {
  auto bus = world.open();
  Record outcomes;
  std::promise<void> calls_returned;
  bus->publish_async(numbered(0), [](const std::optional<Error>&) { throw Reject("oops"); });
  bus->publish_async(numbered(1), [&](const std::optional<Error>&) {
    calls_returned.get_future().wait();
    bus->publish(numbered(2));
    bus->publish_async(numbered(3), outcome_into(outcomes, 3));
    bus->flush();
    bus.reset();
  });
  calls_returned.set_value();
  REQUIRE(outcomes.reaches(1));
  CHECK(outcomes.entries() == ids_of(3, 4));
  CHECK(world.log.has("a publish callback threw: oops"));
}

}  // namespace busway::test
