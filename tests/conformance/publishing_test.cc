#include <thread>

#include "base/thread.h"
#include "tests/common/shop.pb.h"
#include "tests/common/world.h"
#include "tests/support/sample_events.h"

namespace busway::test {

CONFORMANCE("every kind of event arrives as it was published") {
  shop::Order order;
  order.set_number(17);
  const Envelope full{.id = "full",
                      .type = "order.paid",
                      .tenant = "acme",
                      .source = "shop",
                      .time = Time(-1, 999'999'999),
                      .subject = "orders.17",
                      .category = "sales",
                      .summary = "Zahlung für 😀",
                      .version = 3,
                      .metadata = {{"traceparent", "00-ab"}, {"", ""}}};
  std::vector<Event> events{
      Event(full, Json{R"({"big":123456789012345678901234567890,"b":1.10,"a":null})"}),
      Event({.type = "order.paid"}, order),
      Event({.type = "blob"}, Bytes{"image/png", std::string_view("\0\1\xFF", 3)}),
      Event({.subject = "no.type"}),
      Event({.type = "odd name/with *stars> and ~41 é"}),
      numbered(1, "largest", max_event_bytes - 100)};
  for (unsigned channel = 0; channel < rig::live_channels; ++channel) {
    rig::with_sample(channel, 7,
                     [&](const Payload& payload) { events.emplace_back(Envelope{}, payload); });
  }
  const auto bus = world.open();
  std::vector<Event> seen;
  auto subscription = bus->subscribe({}, [&](const Event& event) { seen.push_back(event); });
  for (const Event& event : events) bus->publish(event);
  bus->publish(events);
  bus->wait_idle();
  subscription.unsubscribe();
  REQUIRE(seen.size() == 2 * events.size());
  for (std::size_t i = 0; i < seen.size(); ++i) CHECK((seen[i] == events[i % events.size()]));
}

CONFORMANCE("the bus fills in the ID and tenant and time") {
  const auto bus = world.open();
  std::vector<Event> seen;
  auto subscription = bus->subscribe({}, [&](const Event& event) { seen.push_back(event); });
  const Time before = Time::now();
  bus->publish({.source = "gateway"}, rig::sample_cost(1));
  bus->publish_async({.type = "a"}, Json{});
  subscription.unsubscribe();
  REQUIRE(seen.size() == 2);
  CHECK(seen[0].type() == "cost.sampled");
  CHECK(seen[0].tenant() == "default");
  CHECK(seen[0].id().size() == 36);
  CHECK(seen[0].id() != seen[1].id());
  CHECK(seen[0].time().seconds() >= before.seconds());
  CHECK(seen[0].time().seconds() <= Time::now().seconds());
}

CONFORMANCE("an invalid or oversized or durable event is refused and nothing of its call is sent") {
  const auto bus = world.open();
  Record seen;
  const auto subscription = bus->subscribe({}, seen.ids());
  CHECK(thrown_by([&] { bus->publish({.type = "a.*"}, Json{}); }).code() == ErrorCode::invalid);
  CHECK(thrown_by([&] { bus->publish_async({}, CostSample{}); }).code() == ErrorCode::invalid);
  const std::string huge(max_event_bytes, 'x');
  const Error oversized = thrown_by([&] { bus->publish({.type = "a"}, Bytes{.data = huge}); });
  CHECK(oversized.code() == ErrorCode::too_large);
  check_mentions(oversized.what(), {"1,000 KiB"});
  for (const char* channel : {"work.item.created", "work.anything", "audit.recorded"}) {
    const Error error = thrown_by([&] { bus->publish({.type = channel}, Json{}); });
    CHECK(error.code() == ErrorCode::durable_channel);
    check_mentions(error.what(), {channel, "intake"});
  }
  const std::vector<Event> mixed{numbered(0),
                                 Event({.id = "1", .type = "work.mine", .time = Time::now()})};
  CHECK(thrown_by([&] { bus->publish(mixed); }).code() == ErrorCode::durable_channel);
  bus->publish(numbered(2));
  bus->wait_idle();
  CHECK(seen.entries() == Strings{"2"});
}

CONFORMANCE("twenty threads publish at once and each keeps its order across channels") {
  constexpr int threads = 20;
  constexpr int each = 500;
  const auto bus = world.open();
  Record seen;
  const auto subscription = bus->subscribe({.name = "all"}, seen.ids());
  {
    std::vector<std::jthread> publishers(threads);
    for (int t = 0; t < threads; ++t) {
      publishers[t] = start_thread("test-publisher", [&, t] {
        for (int i = 0; i < each; ++i) {
          const Event event =
              numbered(t * each + i, "c" + std::to_string(rig::channel_of_sample(i)));
          i % 50 == t ? bus->publish(event) : bus->publish_async(event);
        }
        bus->flush();
      });
    }
  }
  bus->wait_idle();
  std::vector<int> next(threads);
  int out_of_order = 0;
  for (const std::string& id : seen.entries()) {
    out_of_order += std::stoi(id) % each == next[std::stoi(id) / each]++ ? 0 : 1;
  }
  CHECK(out_of_order == 0);
  CHECK(seen.size() == threads * each);
}

CONFORMANCE("order holds across many channels for wide and narrow subscribers") {
  const auto bus = world.open();
  Record all;
  Record some;
  const auto wide = bus->subscribe({.name = "wide"}, all.ids());
  const auto narrow = bus->subscribe({.channels = {"c.3.x", "c.70.*", "*.5.x"}}, some.ids());
  Strings expected;
  for (int i = 0; i < 20'000; ++i) {
    const unsigned channel = rig::channel_of_sample(i) + (i > 15'000 ? i * 7 % 90 : 0);
    bus->publish_async(numbered(i, "c." + std::to_string(channel) + ".x"));
    if (channel == 3 || channel == 70 || channel == 5) expected.push_back(std::to_string(i));
  }
  bus->wait_idle();
  CHECK(all.entries() == ids_of(0, 20'000));
  CHECK(some.entries() == expected);
}

CONFORMANCE("no event overtakes one whose publish has returned on another thread") {
  const auto bus = world.open();
  Record seen;
  const auto subscription = bus->subscribe({.channels = {"turn.*"}}, seen.ids());
  std::atomic<int> turn = 0;
  const auto play = [&](int side) {
    for (int i = side; i < 600; i += 2) {
      for (int now = turn; now != i; now = turn) turn.wait(now);
      bus->publish_async(numbered(-1, "noise"));
      bus->publish(numbered(i, side == 0 ? "turn.even" : "turn.odd"));
      ++turn;
      turn.notify_all();
    }
  };
  std::jthread odd = start_thread("test-publisher", [&] { play(1); });
  play(0);
  odd.join();
  bus->wait_idle();
  CHECK(seen.entries() == ids_of(0, 600));
}

namespace {

constexpr std::size_t event_bytes = 10'000;

// Publishes until the bus refuses, and returns the refusal and the first number not published.
std::pair<PublishError, int> fill(Bus& bus) {
  int next = 0;
  const auto error = thrown_by<PublishError>([&] {
    for (; next < 10'000; ++next) bus.publish(numbered(next, "test.event", event_bytes));
  });
  return {error, next};
}

}  // namespace

CONFORMANCE("a publisher blocks on a stuck subscriber and then fails naming it and the events") {
  const auto bus = world.open_cramped({.publish_timeout = 1500ms});
  Gate gate;
  Record seen;
  const auto subscription =
      bus->subscribe({.name = "stuck", .queue_bytes = World::cramped_queue}, gate.before(seen));
  const Stopwatch stopwatch;
  const auto [error, refused] = fill(*bus);
  CHECK(stopwatch.elapsed() >= 1500ms);
  CHECK(refused > 50);
  CHECK(refused < 120);
  CHECK(error.code() == ErrorCode::full);
  check_mentions(error.what(), {"\"stuck\"", "\"" + std::to_string(refused) + "\""});
  REQUIRE(error.failures().size() == 1);
  CHECK(subscription.stats().publishers_blocked > 500ms);

  gate.open();
  bus->wait_idle();
  bus->publish(error.failures()[0].events);
  bus->wait_idle();
  CHECK(seen.entries() == ids_of(0, refused + 1));
}

CONFORMANCE("a blocked publisher goes on when there is room and loses nothing") {
  const auto bus = world.open_cramped();
  Gate gate;
  Record seen;
  const auto subscription =
      bus->subscribe({.name = "slow", .queue_bytes = World::cramped_queue}, gate.before(seen));
  std::jthread publisher = start_thread("test-publisher", [&] {
    for (int i = 0; i < 500; ++i) bus->publish_async(numbered(i, "test.event", event_bytes));
    bus->flush();
  });
  REQUIRE(eventually([&] { return subscription.stats().publishers_blocked > 0s; }));
  gate.open();
  publisher.join();
  bus->wait_idle();
  CHECK(seen.entries() == ids_of(0, 500));
}

CONFORMANCE("a stop token frees a blocked publisher which learns what was not published") {
  const auto bus = world.open_cramped();
  Gate gate;
  Record seen;
  const auto subscription =
      bus->subscribe({.name = "slow", .queue_bytes = World::cramped_queue}, gate.before(seen));
  std::vector<Event> events;
  events.reserve(300);
  for (int i = 0; i < 300; ++i) events.push_back(numbered(i, "test.event", event_bytes));
  std::stop_source stop;
  const std::jthread canceller = start_thread("test-canceller", [&] {
    std::ignore = eventually([&] { return subscription.stats().publishers_blocked > 200ms; });
    stop.request_stop();
  });
  const auto error = thrown_by<PublishError>([&] { bus->publish_async(events, stop.get_token()); });
  CHECK(error.code() == ErrorCode::cancelled);
  const std::vector<Event>& refused = error.failures().at(0).events;
  CHECK(refused.back().id() == "299");
  gate.open();
  bus->wait_idle();
  CHECK(seen.entries() == ids_of(0, 300 - static_cast<int>(refused.size())));
}

}  // namespace busway::test
