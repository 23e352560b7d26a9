#include <set>

#include "base/crypto.h"
#include "tests/service/site.h"

namespace busway::test {
namespace {

enum Rank : std::uint8_t { anyone, viewer, editor, admin, owner, admin_key };

struct Row {
  const char* method;
  std::string route;
  Rank least;
  std::string body{};
  /// The path with the route's {names} filled in, and its query.
  std::string path = route;
  /// Whether the path or the body names one of the tenant's objects.
  bool is_owned = path != route;
};

// This list is written from the contract, and not generated from the routes. Routes that delete
// come last.
std::vector<Row> rows_for(const User& user, const Receiver& receiver) {
  const std::string subscription = user.subscribe(receiver);
  user.publish(envelopes(0, 3));
  const json::array dead = user.await("dead-letters", 3);
  const std::string policy = text(user.post("policies", {{"source", "none"}}, 201).at("id"));
  const std::string key = text(user.post("/v1/keys", {{"role", "viewer"}}, 201).at("id"));
  for (const int version : {1, 2}) user.post("schemas", {{"type", "s"}, {"version", version}}, 201);
  const std::string unrestricted =
      user.subscribe(receiver, {{"match_sources", json::array{"other"}}});
  user.post("subscriptions", {{"name", "pulled"}, {"match_sources", json::array{"other"}}}, 201);
  const std::string m = module_path;
  const std::string one = m + "/subscriptions/" + subscription;
  const std::string chosen =
      fmt::format(R"({{"subscription":"{}","status":"denied"}})", subscription);
  return {
      {"GET", "/healthz", anyone},
      {"GET", "/readyz", anyone},
      {"GET", "/openapi.json", anyone},
      {"GET", "/asyncapi.json", anyone},
      {"GET", "/metrics", admin_key},
      {"POST", "/v1/reseal", admin_key},
      {"GET", "/v1/status", viewer},
      {"POST", "/v1/events", editor, envelope(0)},
      {"OPTIONS", "/v1/events", anyone},
      {"GET", "/v1/events/stream", viewer},
      {"POST", "/v1/tenants", admin_key, R"({"name":"third"})"},
      {"GET", "/v1/tenants", admin_key},
      {"DELETE", "/v1/tenants/{name}", admin_key, "", "/v1/tenants/third"},
      {"POST", "/v1/keys", admin, R"({"role":"viewer"})"},
      {"GET", "/v1/keys", admin},
      {"GET", m + "/event-types", viewer},
      {"GET", m + "/events", viewer},
      {"POST", m + "/subscriptions", editor,
       json::serialize(json::object{{"endpoint", receiver.url()}})},
      {"GET", m + "/subscriptions", viewer},
      {"GET", m + "/subscriptions/{id}", viewer, "", one},
      {"GET", m + "/subscriptions/{id}/gaps", viewer, "",
       m + "/subscriptions/" + unrestricted + "/gaps"},
      {"PATCH", m + "/subscriptions/{id}", editor, "{}", one},
      {"POST", m + "/subscriptions/{id}/rotate-secret", editor, "", one + "/rotate-secret"},
      {"POST", m + "/subscriptions/{id}/replay", admin, R"({"from_seq":9})", one + "/replay"},
      {"POST", m + "/subscriptions/{id}/test", editor, "", one + "/test"},
      {"POST", m + "/subscriptions/{id}/pull", editor, R"({"wait_ms":0})",
       m + "/subscriptions/pulled/pull"},
      {"POST", m + "/subscriptions/{id}/settle", editor, R"({"ack":["gone.00000000.1"]})",
       m + "/subscriptions/pulled/settle"},
      {"GET", m + "/deliveries", viewer, "", m + "/deliveries?subscription=" + subscription},
      {"GET", m + "/dead-letters", viewer, "", m + "/dead-letters?subscription=" + subscription},
      {"POST", m + "/deliveries/{id}/redeliver", admin, "",
       m + "/deliveries/" + text(dead[0].at("id")) + "/redeliver"},
      {"POST", m + "/dead-letters/redrive", admin, chosen, m + "/dead-letters/redrive", true},
      {"POST", m + "/dead-letters/purge", admin, chosen, m + "/dead-letters/purge", true},
      {"POST", m + "/schemas", editor, R"({"type":"t"})"},
      {"GET", m + "/schemas", viewer},
      {"GET", m + "/schemas/{type}", viewer, "", m + "/schemas/s"},
      {"GET", m + "/schemas/{type}/{version}", viewer, "", m + "/schemas/s/1"},
      {"POST", m + "/policies", admin, R"({"source":"none"})"},
      {"GET", m + "/policies", viewer},
      {"GET", m + "/policies/{id}", viewer, "", m + "/policies/" + policy},
      {"DELETE", m + "/policies/{id}", admin, "", m + "/policies/" + policy},
      {"DELETE", m + "/schemas/{type}/{version}", admin, "", m + "/schemas/s/1"},
      {"DELETE", m + "/schemas/{type}", admin, "", m + "/schemas/s"},
      {"DELETE", m + "/dead-letters/{id}", admin, "",
       m + "/dead-letters/" + text(dead[1].at("id"))},
      {"DELETE", m + "/dead-letters", admin, "", m + "/dead-letters?subscription=" + subscription},
      {"DELETE", m + "/subscriptions/{id}", admin, "", one},
      {"DELETE", "/v1/keys/{id}", admin, "", "/v1/keys/" + key},
  };
}

http::Response try_row(const User& user, const Row& row) {
  return http::Client({user.service.url(), user.key, user.tenant})
      .follow({row.method, row.path, {}, row.body},
              row.route.ends_with("/stream")
                  ? http::Client::Reader([](std::string_view part) { return part.empty(); })
                  : nullptr);
}

// Their effects need a consumer group, and are tested in bus_routes_test.cc.
void check_bus_routes(const Site& site, const std::vector<User>& users,
                      std::set<std::string>& covered) {
  for (const auto& [method, path] : {std::pair("GET", "groups"),
                                     {"GET", "parked-keys"},
                                     {"POST", "parked-keys/retry"},
                                     {"POST", "parked-keys/dead-letter"},
                                     {"GET", "dead-letters"},
                                     {"POST", "dead-letters/redrive"},
                                     {"POST", "dead-letters/purge"}}) {
    const std::string route = std::string("/v1/bus/") + path;
    covered.insert(lower_case(method) + route);
    CHECK(users[anyone].call(method, route).status == 401);
    CHECK(users[admin_key - 1].call(method, route).status == 403);
    CHECK(site.admin.call(method, route).status <= 400);
  }
}

SERVICE_TEST("every route answers every role, no key and another tenant's key as it should") {
  const Site site(mode);
  const Receiver receiver(400);
  const User own = site.new_tenant("acme");
  const User stranger = site.new_tenant("other");
  const std::vector<User> users{
      {site, ""}, own.with_role("viewer"),       own.with_role("editor"), own.with_role("admin"),
      own,        {site, rig::admin_key, "acme"}};
  json::array samples;
  std::set<std::string> covered;
  for (const Row& row : rows_for(own, receiver)) {
    INFO(std::string(row.method), " ", row.route);
    covered.insert(lower_case(row.method) + row.route);
    if (row.least != anyone) CHECK(try_row({site, own.key + '0'}, row).status == 401);
    if (row.is_owned && row.least != admin_key) CHECK(try_row(stranger, row).status == 404);
    if (row.least != anyone) CHECK(try_row({site, stranger.key, "acme"}, row).status == 403);
    for (std::size_t rank = 0; rank < users.size(); ++rank) {
      const http::Response response = try_row(users[rank], row);
      const bool is_gone =
          rank > row.least && std::string_view(row.method) == "DELETE" && response.status == 404;
      CHECK_MESSAGE((rank < row.least ? response.status == (rank == anyone ? 401 : 403)
                                      : response.status / 100 == 2 || is_gone),
                    rank, ": ", response.body);
      if (!response.body.starts_with('{') || row.route.ends_with(".json")) continue;
      samples.push_back(json::object{{"method", row.method},
                                     {"path", row.route},
                                     {"status", response.status},
                                     {"body", json::parse(response.body)}});
    }
  }
  check_bus_routes(site, users, covered);
  const json::value document = site.admin.get("/openapi.json");
  for (const auto& [path, operations] : document.at("paths").as_object()) {
    for (const auto& operation : operations.as_object())
      CHECK_MESSAGE(covered.contains(std::string(operation.key()).append(path)), std::string(path));
  }
  check_mentions(
      output_of(node("check-openapi.js", {},
                     json::serialize(json::object{{"document", document}, {"samples", samples}}))),
      {"OpenAPI 3.1"});
  check_refused(User{site, ""}.call("GET", "/v1/nothing"), 401);
  check_refused(own.call("GET", "/v1/nothing"), 404);
  check_refused(own.call("PUT", "/v1/events"), 405, {"POST"});
  check_refused(own.call("GET", "events?typ=a"), 400, {"typ"});
}

SERVICE_TEST("nobody grants, edits, replays or publishes above their own rights") {
  const Site site(mode);
  const Receiver receiver;
  const User own = site.new_tenant("acme");
  const User manager = own.with_role("admin");
  const User writer = own.with_role("editor");
  const std::string high = "subscriptions/" + own.subscribe(receiver, {{"role", "owner"}});
  check_refused(manager.call("POST", "/v1/keys", R"({"role":"owner"})"), 403);
  check_refused(manager.call("POST", "/v1/keys", R"({"role":"viewer","tenant":"default"})"), 403);
  check_refused(manager.call("DELETE", "/v1/keys/" + text(own.items("/v1/keys").at(0).at("id"))),
                403);
  check_refused(
      writer.call("POST", "subscriptions",
                  json::serialize(json::object{{"endpoint", receiver.url()}, {"role", "admin"}})),
      403);
  check_refused(manager.call("PATCH", high, R"({"role":"viewer"})"), 403);
  check_refused(manager.call("DELETE", high), 403);
  for (const char* action : {"/replay", "/rotate-secret", "/test"})
    check_refused(manager.call("POST", high + action), 403);
  check_refused(writer.call("POST", "schemas", R"({"type":"a","least_role":"editor"})"), 403);

  check_refused(
      writer.call("POST", "/v1/events", envelope(0) + R"({"Type":"a","Tenant":"default"})"), 403,
      {"event 2"});
  check_refused(site.admin.call("POST", "/v1/events", R"({"Type":"a","Tenant":"acme"})"), 403,
                {"X-Olivares-Tenant"});
  check_refused(writer.call("POST", "/v1/events", audit_record("a")), 403, {"needs an admin"});
  const User ledger =
      own.with_role("admin", {{"channels", json::array{"audit.recorded", "order.*"}}});
  check_refused(ledger.call("POST", "/v1/events", envelope(0)), 403, {"may not publish"});
  check_refused(ledger.call("POST", "/v1/keys", R"({"role":"editor"})"), 403, {"channels"});
  ledger.with_role("editor", {{"channels", json::array{"audit.recorded"}}})
      .publish(audit_record("a"));
  manager.publish(audit_record("b"));
  own.post("policies", {{"permission", "eventing:event:publish"}, {"role", "editor"}}, 201);
  check_refused(writer.call("POST", "/v1/events", envelope(0)), 403, {"policy"});
  CHECK(own.logged() == Strings{"a", "b"});
}

SERVICE_TEST("role and policies are checked on every read and before every attempt") {
  const Site site(mode, {"--retry-ladder", "1500ms"});
  const User reader = site.admin.with_role("viewer");
  Receiver receiver(500);
  const Receiver all;
  const std::string id = site.admin.subscribe(receiver, {{"event_types", json::array{">"}}});
  const std::string everything = site.admin.subscribe(all);
  site.admin.post("schemas", {{"type", "payroll"}, {"least_role", "admin"}}, 201);
  site.admin.publish(
      envelope(0) + envelope(1, "payroll") +
      R"({"ID":"2","Type":"guardrail.observed","Payload":{"Surface":"input","Text":"t"}})");
  REQUIRE(receiver.reaches(1));
  const std::string policy =
      text(site.admin.post("policies", {{"channel", "test.*"}, {"role", "viewer"}}, 201).at("id"));
  CHECK(reader.logged().empty());
  CHECK(site.admin.with_role("editor").logged() == Strings{"0", "2"});
  CHECK(site.admin.await("deliveries?status=denied&subscription=" + id, 3).size() == 3);
  CHECK(receiver.count() == 1);
  CHECK(site.admin.figure(everything, "denied") <= 1);

  receiver.answer(200);
  json_of(site.admin.call("DELETE", "policies/" + policy), 204);
  CHECK(reader.logged() == Strings{"0"});
  site.admin.patch(id, {{"role", "editor"}});
  CHECK(site.admin.post("dead-letters/redrive", {{"subscription", id}, {"status", "denied"}})
            .at("count") == 3);
  REQUIRE(site.admin.reaches(id, "delivered", 2));
  CHECK(site.admin.await("deliveries?status=denied&subscription=" + id, 1).at(0).at("event_id") ==
        "1");
  for (const char* rule : {"{}", R"({"permission":"typo"})", R"({"role":"boss"})",
                           R"({"chanel":"a"})", R"({"channel":"a.>.b"})"}) {
    check_refused(site.admin.call("POST", "policies", rule), 400);
  }
}

SERVICE_TEST("an open stream resumes, obeys a new policy, and ends when its key is revoked") {
  const Site site(mode);
  const json::value key = site.admin.post("/v1/keys", {{"role", "viewer"}}, 201);
  site.admin.publish(envelopes(0, 3));
  Record parts;
  std::atomic<bool> ended = false;
  const std::jthread follower([&](const std::stop_token& stop) {
    http::Client({site.url(), text(key.at("key"))})
        .follow({"GET", "/v1/events/stream?type=test.*&since_seq=1", {{"Last-Event-ID", "2"}}},
                [&](std::string_view part) {
                  for (const std::string& line : lines_of(part)) {
                    if (line.starts_with("id: ")) parts.add(line);
                  }
                  return !stop.stop_requested();
                });
    ended = true;
  });
  site.admin.publish(envelope(3, "other") + envelope(4));
  REQUIRE(parts.reaches(3));
  site.admin.post("policies", {{"channel", "test.event"}}, 201);
  site.admin.publish(envelope(5) + envelope(6, "test.other"));
  REQUIRE(parts.reaches(4));
  json_of(site.admin.call("DELETE", "/v1/keys/" + text(key.at("id"))), 204);
  for (int i = 0; i < 2; ++i)
    check_refused(User{site, text(key.at("key"))}.call("POST", "/v1/events", envelope(9)), 401);
  site.admin.publish(envelope(7, "test.other"));
  CHECK(eventually([&] { return ended.load(); }));
  CHECK(parts.entries() == Strings{"id: 2", "id: 3", "id: 5", "id: 7"});
}

SERVICE_TEST("deleting a tenant stops its deliveries and erases all that it had") {
  const Site site(mode, {"--retry-ladder", "100ms,100ms,100ms,1h", "--max-tenants", "2"});
  const Receiver receiver(500);
  const User gone = site.new_tenant("acme");
  gone.subscribe(receiver, {{"name", "a-name-to-erase"}});
  gone.publish(
      R"({"ID":"1","Type":"work.own","Time":"2026-06-01T12:00:00Z","Payload":"a-payload-to-erase"})");
  REQUIRE(receiver.reaches(1));
  check_refused(site.admin.call("POST", "/v1/tenants", R"({"name":"acme"})"), 409);
  check_refused(site.admin.call("POST", "/v1/tenants", R"({"name":"more"})"), 409,
                {"--max-tenants"});
  check_refused(site.admin.call("DELETE", "/v1/tenants/default"), 409);
  json_of(site.admin.call("DELETE", "/v1/tenants/acme"), 204);
  check_refused(gone.call("GET", "events"), 401);
  check_refused(User{site, rig::admin_key, "acme"}.call("GET", "events"), 404);
  CHECK(eventually([&] { return !is_stored_in(site.store(), "a-payload-to-erase"); }));
  const User again = site.new_tenant("acme");
  check_refused(gone.call("GET", "events"), 401);
  CHECK(again.items("subscriptions").empty());
  CHECK(again.publish(envelope(1)).at(0).at("seq") == 1);
}

SERVICE_TEST("no secret is stored, and no secret or payload is in logs, metrics or errors") {
  Site site(mode);
  const Receiver receiver(500);
  const User own = site.new_tenant("acme");
  const std::string id = own.subscribe(
      receiver,
      {{"name", "a-name-in-the-store"}, {"headers", json::object{{"X-Token", "a-header-value"}}}});
  own.publish(R"({"Type":"t","Payload":"a-private-payload"})");
  std::string seen = json::serialize(own.await("dead-letters", 1));
  for (const char* bad :
       {R"({"Type":"cost.sampled","Payload":{"InputTokens":"a-private-payload"}})",
        R"({"Type":"t","Payload":a-private-payload})"}) {
    seen += own.call("POST", "/v1/events", bad).body;
  }
  seen += own.call("PATCH", "subscriptions/" + id,
                   fmt::format(R"({{"signing":"standard-webhooks","secret":"{}"}})", secret))
              .body;
  seen += own.call("PATCH", "subscriptions/" + id, R"({"headers":{"X-Token":"a-header-value\n"}})")
              .body;
  seen += User{site, own.key + 'x'}.call("GET", "events").body;
  for (const char* path : {"/metrics", "/v1/status", "/v1/keys?tenant=acme"})
    seen += site.admin.call("GET", path).body;
  seen += own.call("GET", "subscriptions").body;
  for (rig::ServiceNode& node : site.nodes) CHECK(node.stop() == 0);
  if (site.server) site.server->stop();
  seen += site.log();
  REQUIRE(is_stored_in(site.store(), "a-name-in-the-store"));
  for (const std::string& hidden :
       {secret, own.key.substr(own.key.rfind('_')), rig::admin_key, rig::master_key,
        *base64_decode(rig::master_key), std::string("a-header-value")}) {
    CHECK_MESSAGE(!is_stored_in(site.store(), hidden), hidden);
    CHECK_MESSAGE(!contains(seen, hidden), hidden);
  }
  CHECK(!contains(seen, "a-private-payload"));
  for (const std::string& line : lines_of(site.log()))
    CHECK(json::parse(line).as_object().contains("level"));
}

SERVICE_TEST(
    "the master key and the admin key can be rolled, and a wrong master key stops a node") {
  Site site(mode, {}, 1);
  const Receiver receiver;
  const std::string id =
      site.admin.subscribe(receiver, {{"headers", json::object{{"X-Token", "kept"}}}});
  rig::ServiceNode& node = site.nodes[0];
  const std::string next = base64_encode(random_bytes(32));
  node.environment.push_back("BUSWAY_MASTER_KEY=" + next);
  rig::Process& refused = node.launch();
  CHECK(refused.wait() == 1);
  check_mentions(refused.errors(), {"no master key opens", id});

  node.environment.insert(node.environment.end(),
                          {fmt::format("BUSWAY_MASTER_KEY={}, {}", next, rig::master_key),
                           "BUSWAY_ADMIN_KEY=the-next-admin-key," + rig::admin_key});
  node.start();
  check_mentions(output_of(User{site, "the-next-admin-key"}.run({"keys", "reseal", "--json"})),
                 {R"({"count":1})"});
  node.environment.push_back("BUSWAY_MASTER_KEY=" + next);
  node.start();
  site.admin.post("subscriptions/" + id + "/test");
  CHECK(receiver.arrivals().at(0).header("X-Token") == "kept");
}

}  // namespace
}  // namespace busway::test
