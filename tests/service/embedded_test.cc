// The service inside a program, on that program's bus; and the outbox.

#include <busway/outbox.h>
#include <busway/service.h>
#include <busway/webhook.h>

#include "bus/storage/sqlite.h"
#include "tests/common/test_data.h"
#include "tests/service/site.h"

namespace busway::test {
namespace {

struct Host {
  explicit Host(Mode mode, Strings capture = {})
      : world(mode == Mode::nats ? Binding::jetstream : Binding::inproc) {
    (mode == Mode::nats ? options.nats : options.data) =
        mode == Mode::nats ? world.address() : scratch.path("data");
    options.capture = std::move(capture);
  }

  void start() { service.emplace(*bus, options); }
  json::value call(const std::string& method, const std::string& path, const json::object& body,
                   int status) const {  // NOLINT(*-nodiscard)
    return json_of(
        http::Client({service->url(), rig::admin_key})
            .send({method, module_path + path, {}, body.empty() ? "" : json::serialize(body)}),
        status);
  }
  [[nodiscard]] Strings logged() const {
    Strings ids;
    const json::value page = call("GET", "/events", {}, 200);
    for (const json::value& event : page.at("items").as_array())
      ids.push_back(text(event.at("ID")));
    return ids;
  }

  World world;
  rig::Scratch scratch;
  std::unique_ptr<Bus> bus = world.open();
  ServiceOptions options{.admin_keys = {rig::admin_key},
                         .master_keys = {rig::master_key},
                         .listen = "127.0.0.1:0",
                         .allowed_endpoints = {"127.0.0.1/32"},
                         .logger = world.log.lines()};
  std::optional<Service> service;
};

SERVICE_TEST("live events go on from the log to the bus, once, and durable ones never") {
  Host host(mode, {">"});
  Record seen;
  const Subscription subscription = host.bus->subscribe(
      {}, on<FindingReport>([&](const Event& event, const FindingReport& report) {
        seen.add(report.title + event.metadata().at("traceparent"));
      }),
      seen.ids(">"));
  host.start();
  const std::string trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
  json_of(http::Client({host.service->url(), rig::admin_key})
              .send({"POST",
                     "/v1/events",
                     {{"traceparent", trace}},
                     envelope(0) + audit_record("a") + finding("f")}));
  CHECK(host.service->ingest(numbered(1)).seq == 4);
  CHECK(host.service->ingest(numbered(1)).status != Receipt::Status::stored);
  REQUIRE(seen.reaches(3));
  host.service.reset();
  host.start();
  host.bus->publish(numbered(2));
  REQUIRE(eventually([&] { return host.logged().size() >= 5; }));
  host.service->ingest(numbered(3));
  REQUIRE(seen.reaches(5));
  CHECK(seen.entries() == Strings{"0", "t" + trace, "1", "2", "3"});
  CHECK(host.logged() == Strings{"0", "a", "f", "1", "2", "3"});
}

SERVICE_TEST(
    "the bus is captured where a subscription or a pattern asks, and the rest is a dead letter") {
  Host host(mode, {"kept.>"});
  host.start();
  const Receiver receiver;
  const std::string id = text(host.call("POST", "/subscriptions",
                                        {{"endpoint", receiver.url()},
                                         {"enabled", false},
                                         {"event_types", json::array{"order.*"}}},
                                        201)
                                  .at("id"));
  host.call("POST", "/schemas", {{"type", "order.strict"}, {"required", json::array{"total"}}},
            201);
  const std::string trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
  host.bus->publish({.id = "0", .type = "order.paid", .metadata = {{"traceparent", trace}}},
                    Json{"1"});
  host.bus->publish(numbered(1, "ignored"));
  host.bus->publish(numbered(2, "kept.anyway"));
  host.bus->publish(numbered(3, "order.strict"));
  host.bus->publish({.id = "4", .type = "kept.lost", .tenant = "nobody"}, Json{});
  host.bus->publish({.id = "0", .type = "order.paid"}, Json{"2"});
  host.bus->wait_idle();
  CHECK(host.logged() == Strings{"0", "2"});
  std::string reasons;
  for (const DeadLetter& dead_letter : host.bus->dead_letters())
    reasons += fmt::format("{} {}\n", dead_letter.event->id(), dead_letter.reason);
  CHECK(lines_of(reasons).size() == 3);
  check_mentions(reasons, {"3 order.strict: Payload must be JSON", "4 there is no tenant",
                           "0 another event has its ID"});
  host.call("PATCH", "/subscriptions/" + id, {{"enabled", true}}, 200);
  REQUIRE(receiver.reaches(1));
  CHECK(receiver.arrivals().at(0).header("traceparent") == trace);
}

SERVICE_TEST("the largest event reaches the bus, and a webhook as a CloudEvent") {
  Host host(mode);
  Record seen;
  const Subscription subscription = host.bus->subscribe({}, seen.ids());
  host.start();
  const Receiver receiver;
  host.call("POST", "/subscriptions", {{"endpoint", receiver.url()}, {"format", "cloudevents"}},
            201);
  const auto sized = [](std::size_t bytes) {
    return Event({.id = " padded", .type = "a"}, Bytes{.data = std::string(bytes, 'x')});
  };
  const Event largest =
      sized(max_event_bytes / 2 + max_event_bytes - sized(max_event_bytes / 2).protobuf().size());
  REQUIRE(largest.protobuf().size() == max_event_bytes);
  host.service->ingest(largest);
  CHECK(seen.reaches(1));
  REQUIRE(receiver.reaches(1));
  CHECK(receiver.events() == Strings{"%20padded"});
}

TEST_CASE("nats: what is published while the service is away is captured when it is back") {
  Site site(Mode::nats);
  const Receiver receiver;
  site.admin.subscribe(receiver);
  for (rig::ServiceNode& node : site.nodes) node.stop();
  open(site.server->address())->publish(numbered_range(0, 500));
  site.nodes[0].start();
  REQUIRE(receiver.reaches(500));
  CHECK(receiver.events() == ids_of(0, 500));
}

struct Application {
  Application() {
    sqlite3* opened = nullptr;
    REQUIRE(sqlite3_open(file.c_str(), &opened) == SQLITE_OK);
    database.reset(opened);
    sqlite3_busy_timeout(opened, 10'000);
  }

  void transact(const std::vector<Event>& events, const char* ending) const {
    REQUIRE(sqlite3_exec(database.get(), "BEGIN IMMEDIATE", nullptr, nullptr, nullptr) ==
            SQLITE_OK);
    for (const Event& event : events) add_to_outbox(database.get(), event);
    REQUIRE(sqlite3_exec(database.get(), ending, nullptr, nullptr, nullptr) == SQLITE_OK);
  }

  [[nodiscard]] Strings rows() const {
    sqlite::Connection connection(database.get());
    Strings refusals;
    for (auto found = connection.query("SELECT refusal FROM busway_outbox"); found.next();)
      refusals.push_back(found.bytes(0));
    return refusals;
  }

  rig::Scratch scratch;
  std::string file = scratch.path("application.db");
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> database{nullptr, sqlite3_close};
};

SERVICE_TEST("the outbox settles a row only once it is stored, and a bad row holds back no other") {
  Site site(mode, {}, 1);
  const User acme = site.new_tenant("acme");
  site.admin.post("schemas", {{"type", "strict"}, {"required", json::array{"total"}}}, 201);
  site.admin.publish(envelope(3, "other"));
  const Application application;
  application.transact({numbered(100)}, "ROLLBACK");
  application.transact({numbered(0), numbered(1, "strict"), numbered(2), numbered(3),
                        Event({.id = "4", .type = "a", .tenant = "acme"}),
                        Event({.type = "a", .tenant = "nobody"}), numbered(5)},
                       "COMMIT");
  site.nodes[0].kill();
  Record log;
  OutboxRelay relay(application.file, http_intake(site.url(), rig::admin_key + "\r\n"),
                    {.logger = log.lines()});
  REQUIRE(eventually([&] { return log.has("the outbox waits"); }));
  CHECK(application.rows().size() == 7);
  site.nodes[0].start();
  REQUIRE(relay.flush());
  CHECK(site.admin.logged() == Strings{"3", "0", "2", "5"});
  CHECK(acme.logged() == Strings{"4"});
  const Strings left = application.rows();
  REQUIRE(left.size() == 3);
  check_mentions(left[0], {"Payload must be JSON"});
  check_mentions(left[1], {"another event has its ID"});
  check_mentions(left[2], {"no tenant"});
  const OutboxRelay next(application.file, http_intake(site.url(), "a"), {.logger = log.lines()});
  CHECK(log.has("3 refused rows"));
  CHECK_THROWS_AS(http_intake(site.url(), "two\nkeys"), Error);
  const Intake astray = http_intake(site.url() + "/v1", rig::admin_key);
  CHECK(thrown_by([&] { astray(numbered_range(0, 1)); }).code() == ErrorCode::unavailable);
}

SERVICE_TEST("the outbox's relay may repeat a row, and the log has it once") {
  Host host(mode);
  host.start();
  const Application application;
  application.transact(numbered_range(0, 50), "COMMIT");
  bool has_failed = false;
  OutboxRelay relay(application.file,
                    [&](std::span<const Event> events) {
                      std::vector<Receipt> receipts = host.service->ingest(events);
                      if (!std::exchange(has_failed, true))
                        throw Error(ErrorCode::outcome_unknown, "the answer was lost");
                      return receipts;
                    },
                    {.logger = {}});
  REQUIRE(relay.flush());
  CHECK(host.logged() == ids_of(0, 50));
  CHECK(application.rows().empty());
}

TEST_CASE("a tenant that has no space holds back only its own rows of the outbox, in order") {
  const Application application;
  std::vector<Event> events;
  events.reserve(6);
  for (int i = 0; i < 6; ++i)
    events.emplace_back(
        Envelope{.id = std::to_string(i), .type = "a", .tenant = i % 2 == 0 ? "full" : "acme"});
  application.transact(events, "COMMIT");
  std::atomic<bool> is_full = true;
  Record stored;
  const auto intake = [&](std::span<const Event> batch) {
    if (is_full && batch[0].tenant() == "full") throw Error(ErrorCode::full, "no space");
    for (const Event& event : batch) stored.add(event.id());
    return std::vector<Receipt>(batch.size());
  };
  OutboxRelay relay(application.file, intake, {.logger = {}});
  REQUIRE(stored.reaches(3));
  CHECK(!relay.flush(200ms));
  is_full = false;
  REQUIRE(relay.flush());
  CHECK(stored.entries() == Strings{"1", "3", "5", "0", "2", "4"});
}

TEST_CASE("the example takes an order from its transaction to a subscriber") {
  const rig::Scratch scratch;
  CHECK(output_of(rig::run({{built("busway_example_shop"), scratch.path()}})) ==
        "shipping {\"order\":17}\n");
  check_mentions(rig::read_file(source_dir + "/docs/embedding.md"),
                 {rig::read_file(source_dir + "/examples/shop.cc")});
}

TEST_CASE("a signature is checked for its secret, its body and its age") {
  const std::string header =
      "t=1700000000,v1=e039d2ff23948237bfaf1d652d7efd3c5bf4b03703fc64184dea8717fe9f5a69";
  const auto verify = [](std::string_view key, std::string_view signature, std::string_view body,
                         int age) {
    webhook::verify(key, signature, body, {.now = Time(1'700'000'000 + age, 0)});
  };
  CHECK(webhook::sign("olvw_test", 1'700'000'000, R"({"a":1})") == header);
  verify("olvw_test", header, R"({"a":1})", 300);
  verify("olvw_test", "v1=00, " + header, R"({"a":1})", -300);
  for (const int age : {301, -301})
    check_mentions(refusal_of([&] { verify("olvw_test", header, R"({"a":1})", age); }), {"301 s"});
  check_mentions(refusal_of([&] { verify("olvw_other", header, R"({"a":1})", 0); }),
                 {"does not match"});
  check_mentions(refusal_of([&] { verify("olvw_test", header, R"({"a":2})", 0); }),
                 {"does not match"});
  check_mentions(refusal_of([&] { verify("", header, "", 0); }), {"empty"});
  for (const std::string& malformed :
       Strings{"", "t=1700000000", "t=1700000000,v1=", "t=1," + header, header.substr(13),
               "t=-" + header.substr(2)}) {
    CHECK_THROWS_AS(verify("olvw_test", malformed, R"({"a":1})", 0), Error);
  }
  check_mentions(rig::read_file(source_dir + "/docs/webhooks.md"),
                 {rig::read_file(source_dir + "/tests/node/verify-webhook.js")});
}

TEST_CASE("the standard-webhooks signature is that of the project's published vector") {
  const auto file = test_data("standard-webhooks/signing-vector.json");
  if (!file) return;
  const json::value vector = json::parse(rig::read_file(*file));
  const std::int64_t time = vector.at("webhook_timestamp").as_int64();
  const std::string signature = text(vector.at("webhook_signature"));
  CHECK(webhook::sign_standard(text(vector.at("secret")), text(vector.at("webhook_id")), time,
                               text(vector.at("payload"))) == signature);
  const auto verify = [&](const std::string& id) {
    webhook::verify_standard(text(vector.at("secret")),
                             {id, std::to_string(time), "v1,AAAA " + signature},
                             text(vector.at("payload")), {.now = Time(time, 0)});
  };
  verify(text(vector.at("webhook_id")));
  CHECK_THROWS_AS(verify("another"), Error);
}

}  // namespace
}  // namespace busway::test
