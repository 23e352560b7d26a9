#include <latch>
#include <set>

#include <busway/cloudevents.h>
#include <busway/outbox.h>

#include "tests/service/site.h"

namespace busway::test {
namespace {

std::string outcome_of(const json::value& result) {
  return fmt::format("{} {}", text(result.at("status")), number(result.at("seq")));
}

Strings outcomes_of(const json::array& results) {
  Strings outcomes(results.size());
  std::ranges::transform(results, outcomes.begin(), outcome_of);
  return outcomes;
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  return text.replace(text.find(from), from.size(), to);
}

SERVICE_TEST("Seq starts at 1, rises by one over all channels, and is each tenant's own") {
  const Site site(mode);
  const User acme = site.new_tenant("acme");
  CHECK(outcomes_of(site.admin.publish(envelope(0))) == Strings{"stored 1"});
  CHECK(outcomes_of(site.admin.publish('[' + audit_record("a") + ',' + finding("f") + ']')) ==
        Strings{"stored 2", "stored 3"});
  CHECK(outcomes_of(acme.publish(envelopes(0, 2))) == Strings{"stored 1", "stored 2"});
  CHECK(site.admin.logged() == Strings{"0", "a", "f"});
  CHECK(site.admin.logged("type=audit.*") == Strings{"a"});
  CHECK(acme.items("events").at(0).at("Tenant") == "acme");

  const json::value page = site.admin.get("events?since_seq=2&limit=1");
  CHECK(page.at("items").at(0).at("Seq") == 2);
  CHECK(page.at("next_seq") == 3);
  CHECK(page.at("has_more") == true);
  CHECK(site.admin.get("events?since_seq=4").at("has_more") == false);
}

SERVICE_TEST("an exact replay is a no-op and any other is a conflict, across a crash too") {
  Site site(mode);
  const Strings originals{envelope(7), audit_record("a"), finding("f")};
  for (const std::string& event : originals) site.admin.publish(event);
  for (int run = 0; run < 2; ++run) {
    for (std::size_t i = 0; i < originals.size(); ++i) {
      CHECK(outcomes_of(site.admin.publish(originals[i])) ==
            Strings{fmt::format("duplicate {}", i + 1)});
    }
    CHECK(outcomes_of(site.admin.publish(replaced(
              envelope(7), "12:00:00Z\"", R"(13:00:00+01:00","Version":1,"Summary":"s")"))) ==
          Strings{"duplicate 1"});
    for (const std::string& changed :
         {replaced(envelope(7), "test.event", "test.other"),
          replaced(envelope(7), R"("test")", R"("other")"),
          replaced(envelope(7), "12:00:00", "12:00:01"),
          replaced(envelope(7), "{", R"({"Subject":"s",)"),
          replaced(envelope(7), "{", R"({"Version":2,)"),
          replaced(envelope(7), R"("n":7)", R"("n":7.0)"), audit_record("7"), audit_record("a", 2),
          replaced(envelope(1), R"("1")", R"("a")")}) {
      CHECK_MESSAGE(json_of(site.admin.call("POST", "/v1/events", changed), 409)
                            .at("results")
                            .at(0)
                            .at("status") == "conflict",
                    changed);
    }
    if (run == 0) site.crash_and_restart();
  }
  const json::value mixed =
      json_of(site.admin.call("POST", "/v1/events",
                              envelopes(8, 9) + envelopes(8, 9) + audit_record("8") + envelope(9)),
              409);
  CHECK(outcomes_of(mixed.at("results").as_array()) ==
        Strings{"stored 4", "duplicate 4", "conflict 4", "stored 5"});
}

SERVICE_TEST("many clients racing one ID store it once") {
  const Site site(mode, {}, 3);
  constexpr int clients = 12;
  constexpr int rounds = 20;
  Record outcomes;
  {
    std::latch start(clients);
    std::vector<std::jthread> threads(clients);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        start.arrive_and_wait();
        for (int i = 0; i < rounds; ++i) {
          const json::value result =
              site.admin.publish(i % 2 == 0 ? envelope(i) : audit_record(std::to_string(i))).at(0);
          outcomes.add(outcome_of(result));
        }
      });
    }
  }
  CHECK(site.admin.logged() == ids_of(0, rounds));
  for (int seq = 1; seq <= rounds; ++seq) {
    CHECK(std::ranges::count(outcomes.entries(), fmt::format("stored {}", seq)) == 1);
    CHECK(std::ranges::count(outcomes.entries(), fmt::format("duplicate {}", seq)) == clients - 1);
  }
}

SERVICE_TEST("one invalid event refuses its request, by position and field") {
  const Site site(mode);
  const auto post = [&](const std::string& body) {
    return site.admin.call("POST", "/v1/events", body);
  };
  check_refused(post(envelopes(0, 2) + replaced(finding("f"), "low", "private-text")), 400,
                {"event 3", "Severity"});
  check_refused(post('[' + envelope(0) + R"(,{"Type":"a","Colour":1}])"), 400,
                {"event 2", "Colour"});
  check_refused(post(replaced(audit_record("a"), R"("ID":"a",)", "")), 400, {"ID is required"});
  check_refused(post(R"({"ID":"1","Type":"work.other"})"), 400, {"Time is required"});
  check_refused(post(envelope(0, "a", max_event_bytes)), 400, {"1,000 KiB"});
  check_refused(
      post(R"({"Type":"a","Payload":)" + std::string(200, '[') + std::string(200, ']') + '}'), 400,
      {"128"});
  check_refused(post(""), 400, {"no event"});
  check_refused(post("\xFF\xFE{"), 400, {"UTF-16"});
  check_refused(post(std::string(http::max_body_bytes + 1, ' ')), 413, {"32 MiB"});
  std::string many;
  for (int i = 0; i <= 200'000; ++i) many += "{\"Type\":\"a\"}\n";
  check_refused(post(many), 413, {"200000"});
  CHECK(site.admin.logged().empty());
  CHECK(site.admin.publish("[]").empty());
  CHECK(site.admin
            .publish("\xEF\xBB\xBF" + envelope(0) + "\r\n\r\n  " +
                     envelope(1, "a", max_event_bytes - 200))
            .size() == 2);
  CHECK(site.admin.logged() == Strings{"0", "1"});
}

SERVICE_TEST("a payload leaves as it came, on a retry and a replay too") {
  const Site site(mode);
  Receiver receiver;
  receiver.behave([first = true](const http::Request&) mutable {
    return http::Response{std::exchange(first, false) ? 500 : 200};
  });
  const std::string id = site.admin.subscribe(receiver, {{"max_in_flight", 1}});
  const std::string plain = R"({"b":1,"a":2,"big":18446744073709551616,"e":1.0E+2,"s":"\u00e9é"})";
  const std::string typed = finding("f").substr(finding("f").find("\"Payload\""));
  site.admin.publish(R"({"ID":"p","Type":"t","Payload":)" + plain + "}\n" + finding("f"));
  REQUIRE(receiver.reaches(3));
  site.admin.post("subscriptions/" + id + "/replay", {{"from_seq", 1}});
  REQUIRE(receiver.reaches(5));
  for (const Receiver::Arrival& arrival : receiver.arrivals())
    check_mentions(arrival.body, {arrival.event() == "p" ? plain : typed});
  check_mentions(site.admin.call("GET", "events").body, {plain, typed});
}

SERVICE_TEST("a CloudEvent is known by its source and id, and gets its id back") {
  const Site site(mode);
  const Receiver receiver;
  site.admin.subscribe(receiver, {{"format", "cloudevents"}});
  const auto structured = [](const char* source) {
    return fmt::format(
        R"({{"specversion":"1.0","id":"1","source":"{}","type":"t","data":{{"b":1,"a":2}}}})",
        source);
  };
  const auto post = [&](const http::Headers& headers, const std::string& body) {
    return outcomes_of(
        json_of(site.admin.send({"POST", "/v1/events", headers, body})).at("results").as_array());
  };
  CHECK(post({{"Content-Type", "application/cloudevents+json"}}, structured("/a")) ==
        Strings{"stored 1"});
  CHECK(post({{"Content-Type", "application/cloudevents-batch+json"}},
             '[' + structured("/a") + ',' + structured("/b") + ']') ==
        Strings{"duplicate 1", "stored 2"});
  CHECK(post({}, structured("/b")) == Strings{"duplicate 2"});
  CHECK(post({{"Content-Type", "application/octet-stream"},
              {"ce-specversion", "1.0"},
              {"ce-id", "1"},
              {"ce-source", "/c"},
              {"ce-type", "t"},
              {"ce-FOO", "a%20b"}},
             std::string("\0\1\xFF", 3)) == Strings{"stored 3"});
  REQUIRE(receiver.reaches(3));
  std::set<std::string> sources;
  for (const Receiver::Arrival& arrival : receiver.arrivals()) {
    const json::value event = json::parse(arrival.body);
    CHECK(arrival.header("Content-Type") == "application/cloudevents+json");
    CHECK(event.at("id") == "1");
    CHECK(!contains(arrival.body, "buswayextra"));
    sources.insert(text(event.at("source")));
    if (event.at("source") == "/c")
      check_mentions(arrival.body, {R"("data_base64":"AAH/")", R"("foo":"a b")",
                                    R"("sequence":"00000000000000000003")"});
  }
  CHECK(sources.size() == 3);
}

TEST_CASE("nats: a CloudEvent is one event by whichever routes it comes") {
  const Site site(Mode::nats, {}, 1);
  const Receiver receiver;
  site.admin.subscribe(receiver, {{"format", "cloudevents"}});
  // It has no time, so each route fills in another.
  const auto from = [](const char* source) {
    return fmt::format(R"({{"specversion":"1.0","id":"1","source":"{}","type":"t","data":1}})",
                       source) +
           '\n';
  };
  output_of(busway({"pub", "--nats", site.server->address()},
                   from("/a") + from("/b") + from("/a") + from("/c")));
  REQUIRE(receiver.reaches(3));
  CHECK(outcomes_of(site.admin.publish(from("/a") + from("/b"))) ==
        Strings{"duplicate 1", "duplicate 2"});
  check_mentions(site.admin.run({"pub"}, from("/b")).errors, {"1 of them before"});
  const std::vector<Receipt> receipts = http_intake(site.url(), rig::admin_key)(
      std::vector{cloudevents::from_json(from("/c")), cloudevents::from_json(from("/d"))});
  CHECK((receipts.at(0).status == Receipt::Status::duplicate));
  CHECK(receipts.at(1).seq == 4);
  REQUIRE(receiver.reaches(4));
  Strings delivered;
  for (const Receiver::Arrival& arrival : receiver.arrivals()) {
    const json::value event = json::parse(arrival.body);
    delivered.push_back(text(event.at("source")) + ' ' + text(event.at("id")));
  }
  CHECK(sorted(delivered) == Strings{"/a 1", "/b 1", "/c 1", "/d 1"});
  CHECK(output_of(busway({"dlq", "--json", "--nats", site.server->address()}))
            .find("busway-capture") == std::string::npos);
}

TEST_CASE("single node: ce- headers without ce-specversion are refused") {
  const Site site(Mode::single_node);
  check_refused(site.admin.send({"POST", "/v1/events", {{"ce-id", "1"}}, R"({"subject":"s"})"}),
                400, {"ce-specversion"});
}

TEST_CASE("single node: sequence is the Seq, and a producer's own is kept beside it") {
  const Site site(Mode::single_node);
  const Receiver receiver;
  site.admin.subscribe(receiver, {{"format", "cloudevents"}});
  site.admin.publish(
      R"({"specversion":"1.0","id":"1","source":"/s","type":"t","sequence":77,"sequencetype":"Integer"})");
  REQUIRE(receiver.reaches(1));
  const std::string body = receiver.arrivals().at(0).body;
  CHECK(json::parse(body).at("sequence") == "00000000000000000001");
  CHECK(!json::parse(body).as_object().contains("sequencetype"));
  CHECK(cloudevents::from_json(body).metadata().at("sequence") == "77");
}

TEST_CASE("single node: a stored schema comes back with its numbers as written") {
  const Site site(Mode::single_node);
  const std::string schema =
      R"({"maximum":999.99,"minimum":-1.50,"default":123456789012345678901})";
  check_mentions(
      site.admin.call("POST", "schemas", R"({"type":"a","json_schema":)" + schema + '}').body,
      {schema});
  site.admin.post("schemas", {{"type", "b"}}, 201);
  for (const char* path : {"schemas", "schemas/a", "schemas/a/1"})
    check_mentions(site.admin.call("GET", path).body, {schema});
  CHECK(site.admin.items("schemas").at(1).at("json_schema").is_null());
  for (const Strings& command : {Strings{"schemas", "show", "a"},
                                 {"schemas", "show", "a", "--json"},
                                 {"schemas", "list", "--json"}})
    check_mentions(output_of(site.admin.run(command)), {schema});
}

SERVICE_TEST("stored schemas are each tenant's own, are enforced, and outlive a crash") {
  Site site(mode);
  const User acme = site.new_tenant("acme");
  const json::object first{{"type", "order.paid"},
                           {"required", json::array{"n", "pad"}},
                           {"json_schema", json::parse(R"({"properties":{"n":{"maximum":5}}})")}};
  acme.post("schemas", first, 201);
  acme.post("schemas", first, 200);
  check_refused(acme.call("POST", "schemas", R"({"type":"order.paid"})"), 409, {"never changes"});
  check_refused(
      acme.call("POST", "schemas", R"({"type":"order.paid","version":2,"required":["x"]})"), 409,
      {"backward"});
  check_refused(acme.call("POST", "schemas", R"({"type":"cost.sampled"})"), 400, {"built in"});
  acme.post("schemas", {{"type", "order.paid"}, {"version", 2}}, 201);
  acme.post("schemas", {{"type", "ledger/entry"}, {"durable", true}}, 201);
  site.crash_and_restart();

  check_refused(acme.call("POST", "/v1/events", envelope(6, "order.paid")), 400,
                {"event 1", "order.paid", "n"});
  check_refused(acme.call("POST", "/v1/events", R"({"Type":"order.paid","Payload":{"n":1}})"), 400,
                {"pad"});
  check_refused(acme.call("POST", "/v1/events", R"({"Type":"ledger/entry"})"), 400,
                {"ID is required"});
  acme.publish(envelope(5, "order.paid") + R"({"Type":"order.paid","Version":9})");
  site.admin.publish(envelope(6, "order.paid"));
  const json::value page = acme.get("schemas?limit=2");
  CHECK(acme.items("schemas?cursor=" + http::percent_encode(text(page.at("cursor"))))
            .at(0)
            .at("id") == "order.paid/2");
  CHECK(acme.get("schemas/ledger%2Fentry").at("durable") == true);
  check_refused(acme.call("DELETE", "schemas/ledger%2Fentry/1"), 409, {"last version"});
  json_of(acme.call("DELETE", "schemas/order.paid/1"), 204);
  acme.publish(envelope(6, "order.paid"));
  CHECK(acme.get("schemas/order.paid").at("version") == 2);
}

}  // namespace
}  // namespace busway::test
