// One tenant, subscription or consumer group in trouble, and the others beside it.

#include <set>

#include <busway/admin.h>
#include <busway/service.h>

#include "base/crypto.h"
#include "service/config/captured_channels.h"
#include "tests/service/site.h"

namespace busway::test {
namespace {

const std::string subscriptions = module_path + "/subscriptions";

/// A service inside the test, beside the bus that it uses.
struct EmbeddedService {
  explicit EmbeddedService(Mode mode, BusOptions bus_options = {})
      : world(mode == Mode::nats ? Binding::jetstream : Binding::inproc),
        bus(world.open(std::move(bus_options))) {
    (mode == Mode::nats ? options.nats : options.data) =
        mode == Mode::nats ? world.address() : scratch.path("data");
  }

  void start() { service.emplace(*bus, options); }
  [[nodiscard]] http::Response send(const std::string& method, const std::string& path,
                                    const std::string& body = {}) const {
    return http::Client({service->url(), rig::admin_key}).send({method, path, {}, body});
  }
  [[nodiscard]] std::string subscribe(const std::string& channel) const {
    const json::object settings{{"endpoint", "http://127.0.0.1:1/"},
                                {"enabled", false},
                                {"event_types", json::array{channel}}};
    return text(json_of(send("POST", subscriptions, json::serialize(settings)), 201).at("id"));
  }
  void unsubscribe(const std::string& id) const {
    json_of(send("DELETE", subscriptions + '/' + id), 204);
  }
  [[nodiscard]] Strings logged(const std::string& channel) const {
    Strings ids;
    for (std::uint64_t next = 0;;) {
      const json::value page =
          json_of(send("GET", fmt::format("{}/events?limit=1000&type={}&since_seq={}", module_path,
                                          channel, next)));
      for (const json::value& event : page.at("items").as_array())
        ids.push_back(text(event.at("ID")));
      if (!page.at("has_more").as_bool()) return ids;
      next = number(page.at("next_seq"));
    }
  }

  World world;
  rig::Scratch scratch;
  std::unique_ptr<Bus> bus;
  ServiceOptions options{.admin_keys = {rig::admin_key},
                         .master_keys = {rig::master_key},
                         .listen = "127.0.0.1:0",
                         .allowed_endpoints = {"127.0.0.1/32"},
                         .logger = world.log.lines()};
  std::optional<Service> service;
};

TEST_CASE("nats: capture holds the channels that are needed, and nothing when there are none") {
  const rig::NatsServer server;
  const auto bus = open(server.address());
  // As an earlier version left it.
  std::ignore = bus->subscribe({.name = "busway-capture", .stop_after = 0}, [](const Event&) {});
  const rig::Deployment service(Mode::nats, {.nats = server.address()});
  Admin bus_admin(server.address());
  const auto held = [&] { return sorted(bus_admin.channels_of("busway-capture")); };
  CHECK(bus_admin.names().empty());

  const User admin{service};
  const Receiver receiver;
  const std::string first = admin.subscribe(
      receiver, {{"event_types", json::array{"a.*", "work.own"}}, {"enabled", false}});
  CHECK(eventually([&] { return held() == Strings{"a.*"}; }));
  const std::string second = admin.subscribe(receiver, {{"event_types", json::array{"a.x", "b"}}});
  bus->publish(numbered(0, "b"));
  CHECK(eventually([&] { return held() == sorted({"a.*", "b"}); }));
  admin.patch(second, {{"event_types", json::array{"a.x", "c"}}});
  bus->publish(numbered(1, "c"));
  json_of(admin.call("DELETE", "subscriptions/" + first), 204);
  CHECK(eventually([&] { return held() == sorted({"a.x", "c"}); }));
  CHECK(eventually([&] { return admin.logged() == ids_of(0, 2); }));
  json_of(admin.call("DELETE", "subscriptions/" + second), 204);
  CHECK(eventually([&] { return bus_admin.names().empty(); }));
}

SERVICE_TEST("capture keeps its order and misses nothing while its channels change") {
  EmbeddedService host(mode);
  host.options.capture = {"kept.a", "kept.b"};
  host.start();
  int published = 0;
  std::jthread publisher([&](const std::stop_token& stop) {
    for (; !stop.stop_requested() && published < 100'000; published += 4) {
      host.bus->publish(
          std::vector{numbered(published, "kept.a"), numbered(published + 1, "kept.b"),
                      numbered(-1 - published, "ignored"), numbered(published + 2, "kept.a"),
                      numbered(published + 3, "kept.b")});
      std::this_thread::sleep_for(1ms);
    }
  });
  for (int i = 0; i < 4; ++i) {
    const std::string channel = fmt::format("new.n{}", i);
    const std::string id = host.subscribe(channel);
    host.bus->publish(numbered(1'000'000 + i, channel));
    REQUIRE(eventually([&] { return host.logged(channel).size() == 1; }));
    host.unsubscribe(id);
    if (const auto admin = Admin::of(*host.bus))
      REQUIRE(eventually([&] { return admin->channels_of("busway-capture").size() == 2; }));
  }
  publisher = {};
  host.bus->wait_idle();
  CHECK((host.logged("kept.*") == ids_of(0, published)));
  CHECK(host.bus->dead_letters().empty());
}

TEST_CASE("many captured channels are merged by their first tokens") {
  Strings patterns{"lone", "rare.a", "rare.b"};
  for (int i = 0; i < 300; ++i) patterns.push_back(fmt::format("shop.s{}.paid", i));
  CHECK(service::channels_to_capture({}, patterns) ==
        Strings{"lone", "rare.a", "rare.b", "shop.>"});
  CHECK(service::channels_to_capture({}, ids_of(0, 300)) == Strings{">"});
}

SERVICE_TEST("an unknown tenant that fills the dead-letter queue does not stop capture") {
  EmbeddedService host(mode, {.dead_letter_bytes = mebibyte});
  host.options.capture = {"kept"};
  host.start();
  const std::string payload = json::serialize(json::string(100'000, 'x'));
  for (int i = 0; i < 30; ++i)
    host.bus->publish({.type = "kept", .tenant = "nobody"}, Json{payload});
  host.bus->publish(numbered(0, "kept"));
  host.bus->wait_idle();
  CHECK(host.logged("kept") == Strings{"0"});
  CHECK(host.bus->dead_letter_count() > 0);
  CHECK(host.world.log.has("discarding the events of unknown tenants"));
  host.bus->add_dead_letter({.event = numbered(1, "kept", 200'000), .subscriber = "busway-capture"},
                            1s);
}

SERVICE_TEST("a tenant whose events cannot be captured is refused before it stops the others") {
  EmbeddedService host(mode, {.dead_letter_bytes = 4 * mebibyte});
  host.options.capture = {"kept.>"};
  host.start();
  json_of(
      host.send("POST", module_path + "/schemas", R"({"type":"kept.bad","required":["total"]})"),
      201);
  json_of(host.send("POST", "/v1/tenants", R"({"name":"acme"})"), 201);
  // On JetStream, another process learns of the refusal through the server.
  const auto other_bus = mode == Mode::nats ? host.world.open() : nullptr;
  Bus& bus = other_bus ? *other_bus : *host.bus;
  std::optional<Error> refusal;
  const auto is_refused = [&](std::size_t bytes) {
    try {
      bus.publish(numbered(0, "kept.bad", bytes));
      return false;
    } catch (const PublishError& error) {
      refusal = error;
      return true;
    }
  };
  for (int i = 0; i < 30; ++i) is_refused(10'000);
  REQUIRE(eventually([&] { return is_refused(0); }));
  CHECK(refusal.value_or(Error(ErrorCode::invalid, "")).code() == ErrorCode::full);
  check_mentions(refusal_of([&] { bus.publish(numbered(0, "kept.bad")); }),
                 {"tenant \"default\"", "busway-capture", "redrive or purge"});
  bus.publish(Event({.type = "kept.bad", .tenant = "acme"}));
  bus.publish(numbered(1, "kept.good"));
  CHECK(eventually([&] { return host.logged("kept.good") == Strings{"1"}; }));

  // A dead letter that comes after the purge would make the refusal go on. Capture handles this
  // event after the tenant's earlier ones.
  host.bus->publish(numbered(2, "kept.good"));
  host.bus->wait_idle();
  CHECK(bus.purge_dead_letters() >= 20);
  CHECK(eventually([&] { return !is_refused(0); }));
}

TEST_CASE("single node: capture spends only so long on one tenant's schemas") {
  EmbeddedService host(Mode::single_node);
  host.options.capture = {"kept.>"};
  host.start();
  json_of(host.send("POST", module_path + "/schemas",
                    R"json({"type":"kept.slow","json_schema":{"pattern":"^(?=(a+)+$)"}})json"),
          201);
  const Event slow({.type = "kept.slow"}, Json{'"' + std::string(400, 'a') + "b\""});
  const auto has_run_out = [&] {
    host.bus->publish(std::vector(1000, slow));
    host.bus->wait_idle(2min);
    return std::ranges::any_of(host.bus->dead_letters(), [](const DeadLetter& dead_letter) {
      return contains(dead_letter.reason, "took too long to check");
    });
  };
  CHECK(eventually(has_run_out));
  host.bus->publish(numbered(0, "kept.good"));
  CHECK(eventually([&] { return host.logged("kept.good") == Strings{"0"}; }));
}

SERVICE_TEST("a subscriber that blocks the bus stops only the intake of what it would be owed") {
  EmbeddedService host(mode, {.jetstream = {.stream_bytes = 8 * mebibyte}});
  host.options.log_bytes = 4 * mebibyte;
  Gate gate;
  Record seen;
  const Subscription stuck =
      host.bus->subscribe({.name = "stuck", .channels = {"owed"}, .queue_events = 4},
                          [&](const Event& event, const Delivery& delivery) {
                            gate.pass(delivery);
                            seen.add(std::string(event.id()));
                          });
  host.start();
  const auto post = [&](int id, const char* channel) {
    // A journal would compress other padding to nothing.
    const std::string padding = base64_encode(random_bytes(75'000));
    return host.send(
        "POST", "/v1/events",
        fmt::format(R"({{"ID":"{}","Type":"{}","Payload":"{}"}})", id, channel, padding));
  };
  int accepted = 0;
  for (; accepted < 85; ++accepted) json_of(post(accepted, "owed"));
  http::Response refusal;
  REQUIRE(eventually([&] {
    refusal = host.send("POST", "/v1/events", envelope(accepted, "owed"));
    accepted += refusal.status == 200 ? 1 : 0;
    return refusal.status != 200;
  }));
  check_refused(refusal, 507, {"stuck", "let it catch up"});
  for (int i = 0; i < 100; ++i) json_of(post(-1 - i, "other"));

  gate.open();
  CHECK(eventually([&] {
    host.bus->wait_idle();
    return host.send("POST", "/v1/events", envelope(accepted, "owed")).status == 200;
  }));
  host.bus->redrive();
  CHECK(eventually([&] {
    const Strings ids = seen.entries();
    return std::ssize(std::set(ids.begin(), ids.end())) == accepted + 1;
  }));
}

TEST_CASE("single node: a tenant's hanging subscriptions take no attempts from another tenant") {
  const Site site(Mode::single_node);
  const User noisy = site.new_tenant("noisy");
  // A connection that the receiver dropped would be a failed attempt.
  Receiver hanging(200, {.address = "127.0.0.1:0", .max_connections = 2048});
  hanging.hang();
  for (int i = 0; i < 70; ++i) noisy.subscribe(hanging);
  noisy.publish(envelopes(0, 20));
  REQUIRE(hanging.reaches(256));
  Receiver other;
  other.hang();
  site.admin.subscribe(other, {{"max_in_flight", 64}});
  site.admin.publish(envelopes(0, 30));
  // No attempt ends within this time, so all of these are in flight at once.
  CHECK(other.reaches(30, 8s));
  hanging.answer(200);
  other.answer(200);
  CHECK(hanging.reaches(70 * 20UL));
}

TEST_CASE("single node: a tenant past its share of the sender waits, and then sends everything") {
  const Site site(Mode::single_node);
  Receiver receiver;
  receiver.hang();
  for (int i = 0; i < 80; ++i) site.admin.subscribe(receiver);
  site.admin.publish(envelope(0, "large", 900'000));
  REQUIRE(receiver.reaches(50));
  const User other = site.new_tenant("other");
  const Receiver healthy;
  other.subscribe(healthy);
  other.publish(envelopes(0, 50));
  REQUIRE(healthy.reaches(50));
  CHECK(receiver.count() < 80);
  receiver.answer(200);
  CHECK(receiver.reaches(80));
}

SERVICE_TEST("each of many subscriptions gets its own few events from a busy log") {
  const Site site(mode);
  const Receiver receiver;
  for (int i = 0; i < 60; ++i)
    site.admin.subscribe(receiver, {{"event_types", json::array{fmt::format("rare.r{}", i)}}});
  const Receiver by_source;
  site.admin.subscribe(
      by_source, {{"event_types", json::array{"*.r7"}}, {"match_sources", json::array{"test"}}});
  site.admin.subscribe(by_source, {{"match_sources", json::array{"elsewhere"}}});
  for (int i = 0; i < 120; ++i) {
    site.admin.publish(envelopes(1000 + i * 20, 1020 + i * 20, "busy") +
                       envelope(i, fmt::format("rare.r{}", i % 60)));
  }
  REQUIRE(receiver.reaches(120));
  REQUIRE(by_source.reaches(2));
  CHECK(receiver.events() == ids_of(0, 120));
  CHECK(by_source.events() == Strings{"7", "67"});
}

}  // namespace
}  // namespace busway::test
