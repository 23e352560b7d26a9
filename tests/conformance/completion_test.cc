#include <deque>

#include "tests/common/keyed_events.h"

namespace busway::test {
namespace {

static_assert(std::movable<Completion> && !std::copyable<Completion>);

/// Keeps the completions that a handler is given, for the test's own thread to settle.
class OpenCalls {
 public:
  struct Call {
    const Event* event;
    Completion completion;
  };

  [[nodiscard]] Handler handler() {
    return on_async([this](const Event& event, Completion completion) {
      const std::scoped_lock lock(mutex_);
      started.add(std::string(event.id()) + '#' + std::to_string(completion.delivery().attempt));
      calls_.push_back({&event, std::move(completion)});
    });
  }

  /// Waits for the oldest open call, and takes it.
  [[nodiscard]] Call next() {
    REQUIRE(started.reaches(++taken_));
    const std::scoped_lock lock(mutex_);
    Call call = std::move(calls_.front());
    calls_.pop_front();
    return call;
  }

  /// Every call, as ID#ATTEMPT.
  Record started;

 private:
  std::mutex mutex_;
  std::deque<Call> calls_;
  std::size_t taken_ = 0;
};

}  // namespace

CONFORMANCE("an event is finished only when another thread has settled its completion") {
  const auto bus = world.open();
  OpenCalls calls;
  const auto member = bus->subscribe({.name = "n"}, calls.handler());
  bus->publish(keyed(0, "k"));
  auto [event, completion] = calls.next();
  CHECK_THROWS_AS(bus->wait_idle(200ms), Error);
  CHECK(member.stats().backlog == 1);
  CHECK(event->subject() == "k");
  completion.succeed();
  completion.fail("only the first outcome counts");
  bus->wait_idle();
  CHECK(member.stats().handled == 1);
  CHECK(calls.started.size() == 1);
}

CONFORMANCE("no more than max_open completions are open") {
  const auto bus = world.open();
  OpenCalls calls;
  const auto member = bus->subscribe({.name = "n", .max_open = 5}, calls.handler());
  bus->publish(numbered_range(0, 20));
  REQUIRE(calls.started.reaches(5));
  CHECK(!calls.started.reaches(6, 200ms));
  for (std::size_t settled = 0; settled < 20; ++settled) {
    CHECK(calls.started.size() <= settled + 5);
    calls.next().completion.succeed();
  }
  bus->wait_idle();
  CHECK(member.stats().handled == 20);
  check_mentions(
      refusal_of([&] { std::ignore = bus->subscribe({.max_open = 0}, calls.handler()); }),
      {"max_open"});
}

CONFORMANCE("asynchronous members keep each key in order while many keys are open") {
  const auto bus = world.open();
  OpenCalls calls;
  KeyOrder order;
  const auto first = bus->subscribe({.name = "n", .max_open = 4}, calls.handler());
  const auto second = bus->subscribe({.name = "n", .max_open = 4}, calls.handler());
  bus->publish(keyed_range(0, 160, 8));
  for (std::size_t round = 1; round <= 20; ++round) {
    std::vector<OpenCalls::Call> open;
    while (open.size() < 8) order.begin(*open.emplace_back(calls.next()).event);
    CHECK(calls.started.size() == 8 * round);
    for (; !open.empty(); open.pop_back()) {
      order.end(*open.back().event);
      open.back().completion.succeed();
    }
  }
  bus->wait_idle();
  order.check(160);
}

CONFORMANCE("a failed completion is retried and then becomes a dead letter") {
  const auto bus = world.open();
  OpenCalls calls;
  const auto member =
      bus->subscribe({.name = "n", .retry = {.max_attempts = 2, .backoff = 1ms}}, calls.handler());
  bus->publish(keyed_range(0, 3, 1));
  calls.next().completion.fail("timed out");
  calls.next().completion.fail(std::make_exception_ptr(std::runtime_error("timed out again")));
  calls.next().completion.fail(std::make_exception_ptr(Reject("no account")));
  calls.next().completion.fail(std::make_exception_ptr(RetryAfter(1h)));
  REQUIRE(comes_to_park(*bus, "n", 1));
  bus->retry_parked_key("n", "k0");
  calls.next().completion.succeed();
  bus->wait_idle();
  CHECK(calls.started.entries() == Strings{"0#1", "0#2", "1#1", "2#1", "2#2"});
  const auto letters = bus->dead_letters();
  REQUIRE(letters.size() == 2);
  CHECK(letters[0].reason == "timed out again");
  CHECK(letters[1].reason == "no account");
}

CONFORMANCE("a completion that is dropped is a failed attempt") {
  const auto bus = world.open();
  OpenCalls calls;
  const auto member =
      bus->subscribe({.name = "n", .retry = {.max_attempts = 2, .backoff = 1ms}}, calls.handler());
  bus->publish(numbered(0));
  std::ignore = calls.next();
  std::ignore = calls.next();
  bus->wait_idle();
  CHECK(bus->dead_letters().at(0).attempts == 2);
  check_mentions(bus->dead_letters().at(0).reason, {"dropped its completion"});
}

CONFORMANCE("an asynchronous handler may settle at once or throw") {
  const auto bus = world.open();
  Record seen;
  const auto member = bus->subscribe({.name = "n"},
                                     on_async("a",
                                              [&](const Event& event, Completion completion) {
                                                if (event.id() == "0") throw Reject("thrown");
                                                seen.add(event.id());
                                                completion.succeed();
                                              }),
                                     seen.ids("b"));
  bus->publish(keyed_range(0, 500, 1));
  bus->wait_idle();
  CHECK(seen.entries() == ids_of(1, 500));
  CHECK(bus->dead_letters().at(0).reason == "thrown");
}

CONFORMANCE("unsubscribe waits for an open completion") {
  const auto bus = world.open();
  OpenCalls calls;
  auto member = bus->subscribe({.name = "n"}, calls.handler());
  bus->publish(numbered(0));
  const std::jthread settler([call = calls.next()]() mutable {
    std::this_thread::sleep_for(200ms);
    call.completion.succeed();
  });
  CHECK(member.unsubscribe().empty());
  CHECK(member.stats().handled == 1);
}

CONFORMANCE("a completion that outlives its member does nothing and its event goes to another") {
  auto bus = world.open();
  OpenCalls calls;
  Record seen;
  auto member = bus->subscribe({.name = "n"}, calls.handler());
  bus->publish(keyed(0, "k"));
  auto [event, completion] = calls.next();
  const auto other = bus->subscribe({.name = "n"}, seen.ids());
  member.unsubscribe(50ms);
  CHECK(completion.delivery().stop.stop_requested());
  bus->wait_idle();
  CHECK(seen.entries() == ids_of(0, 1));
  bus.reset();
  CHECK(event->subject() == "k");
  completion.succeed();
  CHECK(member.stats().handled == 0);
}

}  // namespace busway::test
