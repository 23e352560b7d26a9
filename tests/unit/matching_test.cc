#include <busway/broker.h>
#include <busway/busway.h>

#include "base/pattern.h"
#include "tests/common/plain_client.h"
#include "tests/common/world.h"
#include "tests/unit/generators.h"

namespace busway::test {

TEST_CASE("patterns and triggers match exactly what a real nats-server matches") {
  const rig::NatsServer server({.jetstream = false});
  const auto bus = open("inproc://");
  PlainClient client(server.host_and_port());
  check_property([&] {
    const std::string pattern = any_dotted({"a", "b", "ab", "é", "*", "*"}, /*may_end_open=*/true);
    Broker broker(*bus);
    broker.add({"t", {.pattern = pattern}, failing_sink()});
    // Messages arrive in order, so the marker shows that the subjects before it have been judged.
    const std::string space = jetstream::new_inbox_subject();
    Record heard;
    const auto listener = client.connection.listen(
        space + "." + pattern,
        [&](const jetstream::Message& message) { heard.add(message.data()); });
    Strings expected;
    for (int i = 0; i < 40; ++i) {
      const std::string subject = any_dotted({"a", "b", "ab", "A", "é", "a*"});
      client.connection.publish({space + "." + subject, subject});
      if (matches(pattern, subject)) expected.push_back(subject);
      RC_ASSERT(broker.matches(Event({.type = "t", .subject = subject})).empty() !=
                matches(pattern, subject));
    }
    std::string marker = pattern;
    std::ranges::replace_if(marker, [](char c) { return c == '*' || c == '>'; }, 'z');
    client.connection.publish({space + "." + marker, "end"});
    expected.emplace_back("end");
    RC_ASSERT(eventually([&] { return heard.has("end"); }));
    RC_ASSERT(heard.entries() == expected);
  });
}

TEST_CASE("a trigger's conditions are ANDed and its pattern falls back on the type") {
  const auto bus = open("inproc://");
  Broker broker(*bus);
  const std::vector<std::pair<std::string, Filter>> filters{
      {"all", {}},
      {"type", {.type = "order.paid"}},
      {"source", {.source = "shop"}},
      {"by-type", {.pattern = "order.*"}},
      {"by-subject", {.pattern = "eu.>"}},
      {"metadata", {.metadata = {{"tier", "gold"}}}},
      {"every", {"order.paid", "shop", "eu.*", {{"tier", "gold"}, {"x", ""}}}}};
  for (const auto& [name, filter] : filters) broker.add({name, filter, failing_sink()});
  const auto matched = [&](const Envelope& envelope) {
    return sorted(broker.matches(Event(envelope)));
  };
  CHECK(matched({.type = "other"}) == Strings{"all"});
  CHECK(matched({.type = "order.paid"}) == sorted({"all", "type", "by-type"}));
  CHECK(matched({.type = "order.x", .subject = "eu..fr", .metadata = {{"tier", "tin"}}}) ==
        Strings{"all"});
  const Envelope full{.type = "order.paid",
                      .source = "shop",
                      .subject = "eu.fr",
                      .metadata = {{"a", "b"}, {"tier", "gold"}, {"x", ""}}};
  CHECK(matched(full) == sorted({"all", "type", "source", "by-subject", "metadata", "every"}));
  for (const char* name : {"every", "all", "by-subject"}) CHECK(broker.remove(name));
  CHECK(!broker.remove("all"));
  CHECK(matched(full) == sorted({"type", "source", "metadata"}));

  CHECK(thrown_by([&] { broker.add({"type", {}, failing_sink()}); }).code() == ErrorCode::conflict);
  CHECK_THROWS_AS(broker.add({"a,b", {}, failing_sink()}), Error);
  CHECK_THROWS_AS(broker.add({"p", {.pattern = "a.>.b"}, failing_sink()}), Error);
  CHECK_THROWS_AS(broker.add({"p", {.type = "a.*"}, failing_sink()}), Error);
}

TEST_CASE("in process the oldest dead letters can be evicted on request") {
  const auto bus =
      open("inproc://", {.dead_letter_bytes = 35'000, .evict_dead_letters = true, .logger = {}});
  const auto subscription = bus->subscribe({}, [](const Event&) { throw Reject("no"); });
  for (int i = 0; i < 10; ++i) bus->publish(numbered(i, "a", 10'000));
  bus->wait_idle();
  const auto letters = bus->dead_letters();
  REQUIRE(letters.size() == 3);
  CHECK(letters[0].id == 8);
  static_assert(should_dead_letter(6, 6) && !should_dead_letter(5, 6) &&
                !should_dead_letter(999, 0));
}

TEST_CASE("in process a full queue blocks only the publishers of its own channels") {
  const auto bus = open("inproc://", {.publish_timeout = 50ms});
  Gate gate;
  Record seen;
  const auto stuck = bus->subscribe({.channels = {"slow"}, .tenant = "default", .queue_events = 5},
                                    gate.before(seen));
  Record witnessed;
  const auto witness = bus->subscribe({.channels = {"slow"}}, witnessed.ids());
  bus->publish(numbered_range(0, 5, "slow"));
  CHECK(thrown_by([&] { bus->publish(numbered(5, "slow")); }).code() == ErrorCode::full);
  bus->publish(numbered(6, "fast"));
  bus->publish({.id = "5", .type = "slow", .tenant = "other"}, Json{});
  gate.open();
  bus->wait_idle();
  // The refused event reached nobody.
  CHECK(witnessed.entries() == ids_of(0, 6));
}

}  // namespace busway::test
