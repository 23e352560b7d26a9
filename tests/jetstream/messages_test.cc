#include "bindings/nats/namespace/frame.h"
#include "tests/jetstream/jetstream_world.h"

namespace busway::test {
namespace {

// Stores the first of a frame set's two frames, as a publisher that then stalled would have.
void store_half_a_frame_set(PlainClient& plain, int number, std::uint64_t frame_set) {
  nats::FrameWriter frame("a");
  frame.add(numbered(number, "a"), 0);
  std::string links;
  nats::FrameWriter("b").link_to(links);
  frame.join_group("stalled", frame_set, links);
  plain.store({"busway.events.a", frame.bytes(), frame.headers()});
}

}  // namespace

TEST_CASE_FIXTURE(JetStreamWorld, "events share frames under load and can be kept one to a frame") {
  open()->publish(numbered_range(0, 3000));
  const std::uint64_t frames = plain.api().stream(events_stream).messages;
  CHECK(frames >= 3);
  CHECK(frames <= 6);
  open({.jetstream = {.events_per_frame = 1}})->publish(numbered_range(0, 100));
  CHECK(plain.api().stream(events_stream).messages == frames + 100);
}

TEST_CASE_FIXTURE(JetStreamWorld, "a lone asynchronous event leaves without a flush") {
  const auto bus = open();
  bus->publish_async(numbered(0));
  CHECK(eventually([&] { return plain.api().stream(events_stream).messages == 1; }));
}

TEST_CASE_FIXTURE(JetStreamWorld,
                  "a stalled publisher delays only its own events and not for ever") {
  const auto bus = open();
  Record seen;
  Record narrow;
  const auto both = bus->subscribe({.name = "both"}, seen.ids());
  const auto one = bus->subscribe({.name = "one", .channels = {"a"}}, narrow.ids());
  store_half_a_frame_set(plain, 1, 1);
  bus->publish(numbered(0, "b"));
  REQUIRE(narrow.reaches(1));
  REQUIRE(seen.reaches(1));
  CHECK(seen.entries() == Strings{"0"});
  store_half_a_frame_set(plain, 2, 2);
  bus->wait_idle();
  CHECK(seen.entries() == ids_of(0, 3));
}

TEST_CASE_FIXTURE(JetStreamWorld, "a plain client's JSON envelope reaches subscribers") {
  const auto bus = open();
  plain.store({"busway.events.order.paid", R"({"type":"order.paid","payload":{"order": 17}})"});
  Record seen;
  const auto record = [&](const Event& event) { seen.add(event.to_json()); };
  const auto first = bus->subscribe({.name = "first"}, record);
  const auto second = bus->subscribe({.name = "second"}, record);
  bus->wait_idle();
  const Strings envelopes = seen.entries();
  REQUIRE(envelopes.size() == 2);
  CHECK(envelopes[0] == envelopes[1]);
  check_mentions(envelopes[0], {R"("Payload":{"order":17})", R"("Tenant":"default")"});
}

TEST_CASE_FIXTURE(JetStreamWorld, "what cannot be delivered is a dead letter and the rest flows") {
  const auto bus = open();
  Record seen;
  const auto subscription = bus->subscribe({.name = "n"}, seen.ids());
  const jetstream::Headers frame{{nats::events_header, "1"}};
  const std::string huge(1'040'000, 'x');
  const std::vector<std::pair<jetstream::Outgoing, std::string>> cases{
      {{"busway.events.a", "not json"}, "JSON"},
      {{"busway.events.a", ""}, "JSON"},
      {{"busway.events.a", huge}, "JSON"},
      {{"busway.events.a", R"({"Type":"b"})"}, "not the channel of the subject"},
      {{"busway.events.cost.sampled", R"({"Type":"cost.sampled","Payload":{}})"}, "ProviderRef"},
      {{"busway.events.work.x", R"({"Type":"work.x"})"}, "durable"},
      {{"busway.events.a", "\x08\x02", frame}, "format 2"},
      {{"busway.events.a", "\x08\x01\x12\x7F", frame}, "Protocol Buffers"}};
  for (const auto& [message, reason] : cases) plain.store(message);
  bus->publish(numbered(0));
  bus->wait_idle();
  CHECK(seen.entries() == Strings{"0"});
  for (int round = 0; round < 2; ++round) {
    const auto letters = bus->dead_letters();
    REQUIRE(letters.size() == cases.size());
    CHECK(letters[0].unreadable.ends_with("not json"));
    CHECK(letters[2].unreadable.ends_with(huge));
    for (std::size_t i = 0; i < cases.size(); ++i) {
      CHECK(!letters[i].event);
      CHECK(letters[i].original_subject == cases[i].first.subject);
      check_mentions(letters[i].reason, {cases[i].second});
    }
    CHECK(bus->redrive() == cases.size());
    bus->wait_idle();
  }
}

}  // namespace busway::test
