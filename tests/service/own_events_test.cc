// Protocol Buffers schemas, schemas of several documents, and encryption, in the service.

#include <busway/admin.h>

#include "tests/common/encryption_keys.h"
#include "tests/common/plain_client.h"
#include "tests/common/shop_schema.h"
#include "tests/service/site.h"

namespace busway::test {

SERVICE_TEST("a Protocol Buffers payload is checked, and shown as JSON wherever it leaves") {
  Site site(mode, {"--retry-ladder", "10ms"}, 1);
  output_of(
      site.admin.run({"schemas", "add", "order", "--message", "shop.Order", "--descriptor-set",
                      site.scratch.write("shop.pb", shop_descriptor_set())}));
  site.crash_and_restart();
  const Receiver envelopes_receiver;
  const Receiver cloudevents_receiver;
  const Receiver failing_receiver(500);
  site.admin.subscribe(failing_receiver);
  site.admin.subscribe(envelopes_receiver);
  site.admin.subscribe(cloudevents_receiver, {{"format", "cloudevents"}});
  check_refused(
      site.admin.call("POST", "/v1/events", Event({.type = "order"}, shop::Refund()).to_json()),
      400, {"not a shop.Order"});
  site.admin.publish(Event({.type = "order"}, tea_order()).to_json());
  for (const Receiver* receiver : {&envelopes_receiver, &cloudevents_receiver}) {
    REQUIRE(receiver->reaches(1));
    check_mentions(receiver->arrivals().at(0).body, {tea_order_json});
  }
  REQUIRE(failing_receiver.reaches(2));
  check_mentions(failing_receiver.arrivals().at(1).body, {tea_order_json});
  check_mentions(site.admin.call("GET", "events").body, {tea_order_json});
  check_mentions(output_of(site.admin.run({"sub", "--from-start", "--count", "1"})),
                 {tea_order_json});
}

TEST_CASE("single node: a JSON Schema is registered with the files that it refers to") {
  Site site(Mode::single_node);
  std::filesystem::create_directory(site.scratch.path("common"));
  const std::string order =
      site.scratch.write("order.json", R"({"items":{"$ref":"common/price.json"}})");
  const std::string price = site.scratch.write("common/price.json", R"({"multipleOf":0.010})");
  check_fails(site.admin.run({"schemas", "add", "order", "--json-schema", order}), 1,
              {"common/price.json"});
  output_of(
      site.admin.run({"schemas", "add", "order", "--json-schema", order, "--documents", price}));
  site.crash_and_restart();
  check_mentions(site.admin.call("GET", "schemas/order").body,
                 {R"("documents":{"common/price.json":{"multipleOf":0.010}})"});
  site.admin.publish(R"({"Type":"order","Payload":[24.95]})");
  check_refused(site.admin.call("POST", "/v1/events", R"({"Type":"order","Payload":[0.001]})"), 400,
                {"Payload.0", "multiple"});
}

TEST_CASE("nats: the server never sees a payload of a service on an encrypted namespace") {
  Site site(Mode::nats, {"--log-size", "1MiB", "--retry-ladder", "10ms"}, 1);
  site.nodes[0].environment.push_back("BUSWAY_ENCRYPTION_KEYS=" + first_key);
  Admin(site.server.value().address(), {.encryption_keys = {first_key}})
      .encrypt();  // NOLINT(*-optional-access)
  site.crash_and_restart();
  Record subjects;
  Record leaks;
  PlainClient plain(site.server.value().host_and_port());  // NOLINT(*-optional-access)
  const auto spy = plain.connection.listen("busway.>", [&](const jetstream::Message& message) {
    // A block of the overflow is compressed, which would hide the text too.
    const bool is_block = contains(message.subject(), ".block.");
    if (is_block) subjects.add(message.subject());
    if (contains(message.data(), "top-secret") || (is_block && !message.data().starts_with('\0')))
      leaks.add(message.subject());
  });
  plain.connection.flush(5s);
  Receiver refusing(422);
  const Receiver paused;
  const std::string refused = site.admin.subscribe(refusing, {{"event_types", json::array{"a"}}});
  const std::string waiting = site.admin.subscribe(paused, {{"enabled", false}});
  const std::string first = R"({"ID":"first","Type":"a","Payload":"top-secret"})";
  site.admin.publish(first);
  CHECK(site.admin.publish(first).at(0).at("status") == "duplicate");
  REQUIRE(site.admin.reaches(refused, "dead", 1));
  for (int i = 0; i < 40; ++i) site.admin.publish(envelope(i, "b", 40'000));
  REQUIRE(eventually([&] { return subjects.has("block"); }));

  refusing.answer(200);
  output_of(site.admin.run({"dlq", "redrive"}));
  site.admin.patch(waiting, {{"enabled", true}});
  REQUIRE(refusing.reaches(2));
  check_mentions(refusing.arrivals().at(1).body, {"top-secret"});
  CHECK(paused.reaches(41));
  CHECK(leaks.entries() == Strings());
}

}  // namespace busway::test
