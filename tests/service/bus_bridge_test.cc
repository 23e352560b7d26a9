// The service beside a bus on NATS: capture, the relay, and servers as operators run them.

#include <busway/schemas.h>
#include <busway/service.h>

#include "tests/service/site.h"
#include "tests/support/leaf_node.h"

namespace busway::test {
namespace {

// Sends large and small events through intake, a failing webhook, its retries, and the log.
void check_service_works(const std::string& nats, std::size_t large_bytes) {
  const rig::Deployment service(Mode::nats,
                                {.flags = {"--retry-ladder", "50ms"}, .nodes = 1, .nats = nats});
  const User admin{service};
  const std::uint16_t closed_port = rig::free_port();
  admin.post("subscriptions",
             {{"name", "s"},
              {"event_types", json::array{"large"}},
              {"endpoint", fmt::format("http://127.0.0.1:{}/", closed_port)}},
             201);
  admin.publish(envelopes(0, 2, "large", large_bytes) + envelopes(2, 600));
  admin.publish(envelopes(0, 2, "large", large_bytes));
  CHECK(admin.await("dead-letters", 2).size() == 2);
  CHECK(admin.logged() == ids_of(0, 600));
}

}  // namespace

TEST_CASE(
    "two nodes capture in the order of publishing, and keep the backlog of a shared capture") {
  const rig::NatsServer server;
  const auto bus = open(server.address(), {.jetstream = {.events_per_frame = 20}});
  // As an earlier version created it.
  std::ignore = bus->subscribe({.name = "busway-capture", .stop_after = 0}, [](const Event&) {});
  bus->publish(numbered_range(0, 1000));
  const rig::Deployment service(Mode::nats,
                                {.flags = {"--capture", "test.>"}, .nats = server.address()});
  for (int first = 1000; first < 6000; first += 1000)
    bus->publish(numbered_range(first, first + 1000));
  const User admin{service};
  REQUIRE(
      eventually([&] { return number(admin.get("/v1/status").at("log").at("last_seq")) == 6000; }));
  CHECK(admin.logged() == ids_of(0, 6000));
}

TEST_CASE("a dead letter of the relay is published when it is redriven") {
  const rig::NatsServer server;
  const auto schemas = std::make_shared<SchemaRegistry>();
  schemas->add({.type = "test.event", .version = 1, .required = {"x"}});
  const auto strict = open(server.address(), {.schemas = schemas, .logger = nullptr});
  const auto lenient = open(server.address());
  Record seen;
  const auto subscription = lenient->subscribe({}, seen.ids());
  const rig::Scratch scratch;
  Service service(*strict, {.data = scratch.path("data"), .logger = nullptr});
  service.ingest(std::vector{Event({.id = "1", .type = "test.event"}, Json{"{}"})});
  REQUIRE(eventually(
      [&] { return lenient->dead_letters({.subscriber = "busway-relay"}).size() == 1; }));
  check_mentions(refusal_of([&] { strict->redrive(); }), {"1 kept"});
  CHECK(lenient->redrive() == 1);
  lenient->wait_idle();
  CHECK(seen.entries() == Strings{"1"});
}

TEST_CASE("the service works through a leaf node") {
  const rig::HubAndLeaf servers;
  check_service_works(servers.address(), 900'000);
  CHECK_FALSE(servers.link_has_broken());
}

TEST_CASE("the service works under a server's limits on pulls") {
  const rig::NatsServer server(
      {.jetstream_lines =
           "max_file_store: 64GB\nlimits { max_request_batch: 25, max_ack_pending: 10 }"});
  check_service_works(server.address(), 1000);
}

}  // namespace busway::test
