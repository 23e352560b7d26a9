#include <busway/admin.h>

#include "tests/common/world.h"

namespace busway::test {
namespace {

Handler failing_on(std::string bad_id, Record& attempts) {
  return on({},
            [bad_id = std::move(bad_id), &attempts](const Event& event, const Delivery& delivery) {
              attempts.add(std::string(event.id()) + "#" + std::to_string(delivery.attempt));
              if (event.id() == bad_id) throw std::runtime_error("no luck");
            });
}

}  // namespace

CONFORMANCE("by default an event gets six attempts with doubling waits while later ones wait") {
  const auto bus = world.open();
  Record attempts;
  Record bystander;
  std::vector<std::chrono::nanoseconds> times;
  const Stopwatch stopwatch;
  const Handler failing = failing_on("1", attempts);
  auto subscription =
      bus->subscribe({.name = "unlucky"}, [&](const Event& event, const Delivery& delivery) {
        if (event.id() == "1") times.push_back(stopwatch.elapsed());
        failing.one(event, delivery);
      });
  const auto other = bus->subscribe({}, bystander.ids());
  const Time before = Time::now();
  const std::vector<Event> events = numbered_range(0, 3);
  bus->publish(events);
  REQUIRE(bystander.reaches(3));
  CHECK(!attempts.has("2#"));
  bus->wait_idle();
  subscription.unsubscribe();
  CHECK(attempts.entries() == Strings{"0#1", "1#1", "1#2", "1#3", "1#4", "1#5", "1#6", "2#1"});
  CHECK(bystander.entries() == ids_of(0, 3));
  for (std::size_t i = 1; i < times.size(); ++i) CHECK(times[i] - times[i - 1] >= 50ms * (1U << i));

  const auto letters = bus->dead_letters();
  REQUIRE(letters.size() == 1);
  const DeadLetter& letter = letters[0];
  CHECK((letter.event == events[1]));
  CHECK(letter.subscriber == "unlucky");
  CHECK(letter.reason == "no luck");
  CHECK(letter.attempts == 6);
  CHECK(letter.original_subject.ends_with("test.event"));
  CHECK((letter.first_failure >= before));
  CHECK(letter.last_failure.to_chrono() - letter.first_failure.to_chrono() >= 3100ms);
  CHECK(world.log.has("\"1\""));
  CHECK(!world.log.has("no luck"));
}

CONFORMANCE("attempts can be unlimited and without backoff") {
  const auto bus = world.open();
  Record seen;
  const auto subscription = bus->subscribe({.retry = {.max_attempts = 0, .backoff = 0ms}},
                                           [&](const Event& event, const Delivery& delivery) {
                                             if (event.id() == "50" && delivery.attempt < 1000)
                                               throw 42;  // NOLINT(*-exception-baseclass)
                                             seen.add(event.id());
                                           });
  bus->publish(numbered_range(0, 100));
  bus->wait_idle();
  CHECK(seen.entries() == ids_of(0, 100));
  CHECK(subscription.stats().retried == 999);
  CHECK(bus->dead_letters().empty());
}

CONFORMANCE("a handler can ask for a later retry or reject at once") {
  const auto bus = world.open();
  Record attempts;
  const auto subscription =
      bus->subscribe({.retry = {.backoff = 1h}}, [&](const Event& event, const Delivery& delivery) {
        attempts.add(event.id());
        if (event.id() == "0" && delivery.attempt == 1) throw RetryAfter(400ms);
        if (event.id() == "1") throw Reject("never\nmind \xFF");
      });
  const Stopwatch stopwatch;
  bus->publish(numbered_range(0, 3));
  bus->wait_idle();
  CHECK(stopwatch.elapsed() >= 400ms);
  CHECK(attempts.entries() == Strings{"0", "0", "1", "2"});
  const auto letters = bus->dead_letters();
  REQUIRE(letters.size() == 1);
  CHECK(letters[0].attempts == 1);
  CHECK(letters[0].reason == "never\\x0amind \\xff");
}

CONFORMANCE("a redrive reaches only the subscriber that failed and can fail again") {
  const auto bus = world.open();
  Record first;
  Record second;
  Record healthy;
  const RetryPolicy once{.max_attempts = 1};
  const auto a = bus->subscribe({.name = "a", .retry = once}, failing_on("1", first));
  const auto b = bus->subscribe({.retry = once}, failing_on("1", second));
  const auto c = bus->subscribe({.name = "c"}, healthy.ids());
  bus->publish(numbered_range(0, 2));
  bus->wait_idle();
  CHECK(bus->dead_letters().size() == 2);
  for (int round = 0; round < 2; ++round) {
    CHECK(bus->redrive({.subscriber = "a"}) == 1);
    bus->wait_idle();
  }
  CHECK(bus->redrive({.subscriber = b.name()}) == 1);
  bus->wait_idle();
  CHECK(first.entries() == Strings{"0#1", "1#1", "1#1", "1#1"});
  CHECK(second.entries() == Strings{"0#1", "1#1", "1#1"});
  CHECK(healthy.entries() == ids_of(0, 2));
  CHECK(bus->dead_letters().size() == 2);
}

CONFORMANCE("dead letters can be paged and purged and a redrive without a subscriber keeps them") {
  const auto bus = world.open();
  auto subscription = bus->subscribe({.name = "n"}, [](const Event&) { throw Reject("no"); });
  bus->publish(numbered_range(0, 10));
  subscription.unsubscribe();
  const auto page = bus->dead_letters({.limit = 4});
  REQUIRE(page.size() == 4);
  CHECK(bus->dead_letters({.after = page.back().id}).size() == 6);
  CHECK(bus->dead_letters({.subscriber = "somebody else"}).empty());
  if (world.address() != "inproc://") Admin(world.address()).delete_name("n");
  CHECK(thrown_by([&] { bus->redrive(); }).code() == ErrorCode::not_found);
  CHECK(bus->purge_dead_letters({.id = page[1].id}) == 1);
  CHECK(bus->purge_dead_letters({.id = page[1].id}) == 0);
  CHECK(bus->purge_dead_letters({.id = 0}) == 0);
  CHECK(bus->purge_dead_letters() == 9);
  CHECK(bus->dead_letters().empty());
}

CONFORMANCE("the largest event can become a dead letter and be redriven") {
  const auto bus = world.open();
  std::atomic<bool> mended = false;
  Record seen;
  const auto subscription = bus->subscribe({.name = std::string(64, '*')}, [&](const Event& event) {
    if (!mended) throw Reject(std::string(100'000, 'r'));
    seen.add(event.id());
  });
  bus->publish(numbered(0, std::string(200, ' '), max_event_bytes - 300));
  bus->wait_idle();
  mended = true;
  CHECK(bus->redrive() == 1);
  bus->wait_idle();
  CHECK(seen.entries() == Strings{"0"});
}

CONFORMANCE("when the dead-letter queue is full the subscriber stops at the event and logs it") {
  const auto bus = world.open({.dead_letter_bytes = mebibyte});
  Record seen;
  const auto subscription = bus->subscribe({.name = "picky"}, [&](const Event& event) {
    if (event.type() == "bad") throw Reject("bad");
    seen.add(event.id());
  });
  for (int i = 0; i < 3; ++i) bus->publish(numbered(i, "bad", 400'000));
  bus->publish(numbered(3, "good"));
  REQUIRE(
      eventually([&] { return contains(subscription.stats().last_error, "redrive or purge"); }));
  CHECK(world.log.has("\"picky\" stopped"));
  CHECK(subscription.stats().dead == 2);
  CHECK(seen.size() == 0);
  CHECK(bus->purge_dead_letters({.limit = 1}) == 1);
  bus->wait_idle();
  CHECK(seen.entries() == Strings{"3"});
  CHECK(bus->dead_letters().size() == 2);
}

CONFORMANCE("the program is told of each dead letter and a throwing listener harms nothing") {
  Record told;
  const auto bus = world.open();
  bus->on_dead_letter([&](const DeadLetter& letter) {
    told.add(letter.reason);
    throw std::runtime_error("the listener is broken");
  });
  const auto subscription =
      bus->subscribe({}, [](const Event& event) { throw Reject(std::string(event.id())); });
  bus->publish(numbered_range(0, 3));
  bus->wait_idle();
  CHECK(told.entries() == ids_of(0, 3));
  CHECK(bus->dead_letters().size() == 3);
}

}  // namespace busway::test
