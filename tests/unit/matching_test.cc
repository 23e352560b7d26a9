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
    // Messages arrive in order, so once the marker arrives, the server has matched all earlier
    // subjects.
    const std::string space = jetstream::new_inbox_subject() + '.';
    Record heard;
    const auto listener = client.connection.listen(
        space + pattern, [&](const jetstream::Message& message) { heard.add(message.data()); });
    Strings expected;
    for (int i = 0; i < 40; ++i) {
      const std::string subject = any_dotted({"a", "b", "ab", "A", "é", "a*"});
      client.connection.publish({space + subject, subject});
      if (matches(pattern, subject)) expected.push_back(subject);
      RC_ASSERT(broker.matches(Event({.type = "t", .subject = subject})).empty() !=
                matches(pattern, subject));
    }
    std::string marker = pattern;
    std::ranges::replace_if(marker, [](char c) { return c == '*' || c == '>'; }, 'z');
    client.connection.publish({space + marker, "end"});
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

}  // namespace busway::test
