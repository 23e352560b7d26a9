#include <deque>
#include <set>
#include <thread>

#include "base/thread.h"
#include "tests/common/shop.pb.h"
#include "tests/common/world.h"
#include "tests/support/sample_events.h"

namespace busway::test {

CONFORMANCE("channels and patterns choose events and overlapping ones deliver once") {
  const Strings channels{"a", "a.b", "a.c", "a.b.c", "b.b", "A.b", "x y.é"};
  const std::vector<std::pair<Strings, Strings>> cases{
      {{}, ids_of(0, 7)},
      {{"a"}, {"0"}},
      {{"a.*"}, {"1", "2"}},
      {{"a.>"}, {"1", "2", "3"}},
      {{"a.b", "a.*", "*.b", "a.b"}, {"1", "2", "4", "5"}},
      {{"a", "b.b", "a.b.c"}, {"0", "3", "4"}},
      {{"x y.*"}, {"6"}},
      {{"nothing"}, {}}};
  const auto bus = world.open();
  std::deque<Record> seen(cases.size());
  std::vector<Subscription> subscriptions;
  subscriptions.reserve(cases.size());
  for (std::size_t i = 0; i < cases.size(); ++i) {
    subscriptions.push_back(bus->subscribe(
        {.name = i % 2 == 0 ? "s" + std::to_string(i) : "", .channels = cases[i].first},
        seen[i].ids()));
  }
  for (int i = 0; i < std::ssize(channels); ++i) bus->publish_async(numbered(i, channels[i]));
  bus->wait_idle();
  for (std::size_t i = 0; i < cases.size(); ++i) CHECK(seen[i].entries() == cases[i].second);
}

CONFORMANCE("a subscription with invalid options is refused") {
  const auto bus = world.open();
  Record seen;
  const auto refusal = [&](const SubscribeOptions& options) {
    return refusal_of([&] { std::ignore = bus->subscribe(options, seen.ids()); });
  };
  for (const char* pattern : {"", "a..b", "a.", "a.>.b", "a*", ">x"}) {
    check_mentions(refusal({.channels = {pattern}}), {"pattern"});
  }
  check_mentions(refusal({.channels = {"Cost.Sampled"}}), {"cost.sampled"});
  check_mentions(refusal({.channels = {"work.>"}}), {"durable"});
  check_mentions(refusal({.name = std::string(65, 'n')}), {"64 bytes"});
  check_mentions(refusal({.retry = {.max_attempts = -1}}), {"negative"});
  check_mentions(refusal({.workers = 0}), {"workers"});
  check_mentions(refusal({.exclusive = true}), {"needs a name"});
  check_mentions(
      refusal_of([&] { std::ignore = bus->subscribe({}, seen.ids("a"), seen.ids("a")); }),
      {"same channel"});
}

CONFORMANCE("a subscriber can be limited to one tenant and members must agree") {
  const auto bus = world.open();
  Record acme;
  Record fallback;
  const auto first = bus->subscribe({.name = "n", .tenant = "acme"}, acme.ids());
  const auto second = bus->subscribe({.tenant = "default"}, fallback.ids());
  for (const char* tenant : {"other", ""}) {
    const Error error = thrown_by(
        [&] { std::ignore = bus->subscribe({.name = "n", .tenant = tenant}, acme.ids()); });
    CHECK(error.code() == ErrorCode::conflict);
  }
  for (const char* tenant : {"acme", "other", "", "Acme"}) {
    bus->publish_async({.id = std::string("for ") + tenant, .type = "a", .tenant = tenant}, Json{});
  }
  bus->wait_idle();
  CHECK(acme.entries() == Strings{"for acme"});
  CHECK(fallback.entries() == Strings{"for "});
}

CONFORMANCE("several typed handlers share one subscriber and one order") {
  const auto bus = world.open();
  Record seen;
  const auto subscription = bus->subscribe(
      {.name = "typed"}, on<CostSample>([&](const Event&, const CostSample& cost) {
        seen.add(std::to_string(cost.input_tokens));
      }),
      on<ApprovalRequest>([&](const auto&, const auto& request) { seen.add(request.approval_id); }),
      on<shop::Order>("order.*", [&](const Event&, const shop::Order& order, const Delivery&) {
        seen.add(std::to_string(order.number()));
      }));
  shop::Order order;
  for (int i = 0; i < 900; i += 3) {
    bus->publish_async({}, rig::sample_cost(i));
    bus->publish_async({}, ApprovalRequest{std::to_string(i + 1), "deploy", {}, "high", 2});
    order.set_number(i + 2);
    bus->publish_async({.type = "order.paid"}, order);
    bus->publish_async({.type = "ignored"}, Json{});
  }
  bus->wait_idle();
  CHECK(seen.entries() == ids_of(0, 900));
}

CONFORMANCE("a typed handler takes the JSON form and a mismatch is a dead letter") {
  const auto bus = world.open();
  Record seen;
  const auto orders = bus->subscribe<shop::Order>(
      {.channels = {"order"}},
      [&](const Event&, const shop::Order& order) { seen.add(order.item()); });
  const auto costs = bus->subscribe<CostSample>(
      {.channels = {"mine"}},
      [&](const Event&, const CostSample& cost) { seen.add(cost.model_ref); });
  shop::Refund refund;
  refund.set_cause("would read as an item");
  bus->publish({.id = "refund", .type = "order"}, refund);
  bus->publish({.id = "other json", .type = "order"}, Json{R"({"cents":5})"});
  bus->publish({.id = "bytes", .type = "order"}, Bytes{.data = "\x12\1x"});
  bus->publish({.type = "order"}, Json{R"({"number":17,"item":"lamp","newer":1})"});
  bus->wait_idle();
  bus->publish({.id = "not a cost", .type = "mine"}, Json{R"({"ModelRef":"half"})"});
  bus->publish({.type = "mine"}, rig::sample_cost(1));
  bus->wait_idle();
  CHECK(seen.entries() == Strings{"lamp", "large-4"});
  const auto letters = bus->dead_letters();
  REQUIRE(letters.size() == 4);
  check_mentions(letters[0].reason, {"shop.Refund", "shop.Order"});
  for (const DeadLetter& letter : letters) CHECK(letter.attempts == 1);
}

CONFORMANCE("handlers run on a thread of the bus and one event at a time") {
  const auto bus = world.open();
  Gate gate;
  Record seen;
  std::atomic<std::thread::id> thread;
  const auto subscription = bus->subscribe({}, [&](const Event& event, const Delivery& delivery) {
    thread = std::this_thread::get_id();
    seen.add(event.id());
    gate.pass(delivery);
  });
  bus->publish(numbered_range(0, 3));
  REQUIRE(gate.reached());
  CHECK(thrown_by([&] { bus->wait_idle(200ms); }).code() == ErrorCode::timeout);
  CHECK(seen.entries() == Strings{"0"});
  CHECK(thread.load() != std::this_thread::get_id());
  gate.open();
  bus->wait_idle();
  CHECK(seen.entries() == ids_of(0, 3));
}

CONFORMANCE("a stuck subscriber holds back neither other subscribers nor other channels") {
  const auto bus = world.open();
  Gate gate;
  Record stuck_seen;
  Record seen;
  const auto stuck = bus->subscribe({.name = "stuck", .channels = {"slow"}, .queue_events = 100},
                                    gate.before(stuck_seen));
  const auto other = bus->subscribe({.name = "other"}, seen.ids());
  bus->publish(numbered_range(0, 100, "slow"));
  bus->publish(numbered_range(100, 30'000, "fast"));
  REQUIRE(seen.reaches(30'000));
  CHECK(stuck_seen.size() == 0);
  gate.open();
  bus->wait_idle();
  CHECK(seen.entries() == ids_of(0, 30'000));
  CHECK(stuck_seen.entries() == ids_of(0, 100));
}

CONFORMANCE("fifty members share a group's events and another group gets them all") {
  const auto bus = world.open({.jetstream = {.events_per_frame = 10}});
  Record shared;
  Record whole;
  Record workers;
  std::vector<Subscription> members;
  members.reserve(50);
  for (int i = 0; i < 50; ++i) {
    members.push_back(bus->subscribe({.name = "shared"}, [&, i](const Event& event) {
      std::this_thread::sleep_for(100us);
      workers.add(std::to_string(i));
      shared.add(event.id());
    }));
  }
  const auto other = bus->subscribe({.name = "whole"}, whole.ids());
  for (int i = 0; i < 5000; ++i) bus->publish_async(numbered(i, i % 3 == 0 ? "a" : "b"));
  bus->wait_idle();
  CHECK(shared.sorted() == ids_of(0, 5000));
  CHECK(whole.entries() == ids_of(0, 5000));
  const Strings used = workers.entries();
  CHECK(std::set(used.begin(), used.end()).size() > 10);
}

CONFORMANCE("a stuck member leaves the other events to the rest of its group") {
  const auto bus = world.open({.jetstream = {.events_per_frame = 1}});
  Gate gate;
  Record seen;
  const auto stuck = bus->subscribe({.name = "jobs"}, gate.before(seen));
  bus->publish(numbered_range(0, 20));
  REQUIRE(gate.reached());
  const auto free = bus->subscribe({.name = "jobs"}, seen.ids());
  REQUIRE(seen.reaches(19));
  gate.open();
  bus->wait_idle();
  CHECK(seen.sorted() == ids_of(0, 20));
}

CONFORMANCE("members that list different channels each get their own") {
  const auto bus = world.open();
  Record first;
  Record second;
  const auto a = bus->subscribe({.name = "n", .channels = {"a"}}, first.ids());
  const auto b = bus->subscribe({.name = "n", .channels = {"b"}}, second.ids());
  for (int i = 0; i < 20; ++i) bus->publish(numbered(i, i < 10 ? "a" : "b"));
  bus->wait_idle();
  CHECK(first.sorted() == ids_of(0, 10));
  CHECK(second.sorted() == ids_of(10, 20));
  CHECK(a.stats().retried + b.stats().retried == 0);
}

CONFORMANCE("twenty channels are subscribed to and used at once") {
  const auto bus = world.open();
  std::deque<Record> seen(20);
  {
    std::vector<std::jthread> users(seen.size());
    for (std::size_t i = 0; i < seen.size(); ++i) {
      users[i] = start_thread("test-subscriber", [&, i] {
        const std::string channel = "topic." + std::to_string(i);
        const auto subscription = bus->subscribe({.channels = {channel}}, seen[i].ids());
        bus->publish(numbered_range(0, 100, channel));
      });
    }
  }
  for (const Record& record : seen) CHECK(record.entries() == ids_of(0, 100));
}

CONFORMANCE("an unnamed subscriber gets nothing from before it began") {
  const auto bus = world.open();
  bus->publish(numbered(0));
  Record seen;
  const auto subscription = bus->subscribe({}, seen.ids());
  bus->publish(numbered(1));
  bus->wait_idle();
  CHECK(seen.entries() == Strings{"1"});
}

CONFORMANCE("statistics count events") {
  const auto bus = world.open();
  Gate gate;
  const auto subscription =
      bus->subscribe({.name = "counted", .retry = {.max_attempts = 3, .backoff = 0ms}},
                     [&](const Event& event, const Delivery& delivery) {
                       if (event.id() == "5") throw std::runtime_error("five is bad");
                       if (event.id() == "40") gate.pass(delivery);
                     });
  for (int first = 0; first < 3000; first += 100) bus->publish(numbered_range(first, first + 100));
  REQUIRE(gate.reached());
  SubscriberStats stats = subscription.stats();
  CHECK(stats.handled == 39);
  CHECK(stats.retried == 2);
  CHECK(stats.dead == 1);
  CHECK(stats.dropped == 0);
  CHECK(stats.backlog == 2960);
  CHECK(stats.last_error == "five is bad");
  CHECK(eventually([&] { return subscription.stats().oldest_age > 300ms; }));
  CHECK(subscription.stats().oldest_age < 1min);
  gate.open();
  bus->wait_idle();
  stats = subscription.stats();
  CHECK(stats.handled == 2999);
  CHECK(stats.backlog == 0);
  CHECK(stats.oldest_age == 0s);
  CHECK(stats.publishers_blocked == 0s);
}

}  // namespace busway::test
