// Compares our own Protocol Buffers code with the code that protoc generates from the .proto files.

#include "bindings/nats/namespace/frame.h"
#include "busway/wire.pb.h"
#include "tests/support/sample_events.h"
#include "tests/unit/generators.h"

namespace busway::test {

TEST_CASE("libprotobuf and Busway read each other's events") {
  check_property([] {
    const Event event = any_event();
    v1::Event theirs;
    RC_ASSERT(theirs.ParseFromString(std::string(event.protobuf())));
    RC_ASSERT(theirs.GetReflection()->GetUnknownFields(theirs).empty());
    RC_ASSERT(theirs.id() == event.id());
    RC_ASSERT(theirs.summary() == event.summary());
    RC_ASSERT(Time(theirs.time().seconds(), theirs.time().nanos()) == event.time());
    RC_ASSERT(TextMap(theirs.metadata().begin(), theirs.metadata().end()) == event.metadata());
    if (theirs.has_metric_sample()) {
      RC_ASSERT(theirs.metric_sample().value() == event.as<MetricSample>().value);
    }
    RC_ASSERT(Event::from_protobuf(theirs.SerializeAsString()) == event);
  });
}

TEST_CASE("a frame is a busway.v1.Frame with the typed payloads in their oneof") {
  nats::FrameWriter writer("mixed");
  for (unsigned channel = 0; channel < 5; ++channel) {
    rig::with_sample(
        channel, 7, [&](const Payload& payload) { writer.add(Event({}, payload), 200 * channel); });
  }
  std::string links;
  nats::FrameWriter("later").link_to(links);
  writer.join_group("p", 9, links);
  v1::Frame frame;
  REQUIRE(frame.ParseFromString(std::string(writer.bytes())));
  CHECK(frame.format() == 1);
  CHECK(frame.events(0).cost_sample().cost_micro_usd() == 21);
  CHECK(frame.events(1).edge_observation().origin_ref() == "7");
  CHECK(frame.events(2).finding_report().owasp_llm(0) == "LLM01:2025");
  CHECK(frame.events(3).metric_sample().dimensions().at("change") == "added");
  check_mentions(frame.events(4).json(), {R"("Surface":"input")"});
  CHECK(frame.positions(4) == 800);
  CHECK(frame.channels_after(0) == "later");

  const std::string bytes = frame.SerializeAsString();
  const nats::FrameContent read = nats::read_frame(bytes);
  CHECK(read.publisher == "p");
  CHECK(read.group == 9);
  CHECK(read.positions == std::vector<std::uint32_t>{0, 200, 400, 600, 800});
  CHECK(read.events.at(0).as<CostSample>().input_tokens == 7);
}

TEST_CASE("fields may come in any order and unknown ones are skipped") {
  v1::CostSample late;
  late.set_provider_ref("p");
  late.set_cache_read_tokens(0);
  v1::CostSample early;
  early.set_model_ref("m");
  early.set_cost_type("search");
  early.mutable_occurred_at()->set_nanos(5);
  const std::string cost = early.SerializeAsString() + "\xF8\x07\x01" + late.SerializeAsString();
  v1::Event rest;
  rest.set_type("cost.sampled");
  rest.set_id("i");
  const std::string bytes =
      std::string{'\x4A', char(cost.size())} + cost + "\x78\x01" + rest.SerializeAsString();
  CHECK(
      Event::from_protobuf(bytes).payload_json() ==
      R"({"ProviderRef":"p","ModelRef":"m","InputTokens":0,"OutputTokens":0,"CostMicroUSD":0,)"
      R"("OccurredAt":"1970-01-01T00:00:00.000000005Z","CacheReadTokens":0,"CostType":"search"})");
}

}  // namespace busway::test
