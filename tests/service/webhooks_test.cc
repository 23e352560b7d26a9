#include <list>
#include <set>

#include <busway/webhook.h>

#include "tests/service/site.h"
#include "tests/support/sockets.h"

namespace busway::test {
namespace {

bool is_signed_with(const std::string& key, const Receiver::Arrival& arrival) {
  try {
    webhook::verify(key, arrival.header("X-Olivares-Signature"), arrival.body);
    return true;
  } catch (const Error&) {
    return false;
  }
}

// Has Node verify each request that arrived, and returns its results.
Strings verdicts_of(const std::string& script, const std::string& key,
                    const std::vector<Receiver::Arrival>& arrivals) {
  json::array requests;
  for (const Receiver::Arrival& arrival : arrivals) {
    json::object headers;
    for (const auto& [name, value] : arrival.headers) headers[lower_case(name)] = value;
    requests.push_back(json::object{{"headers", headers}, {"body", arrival.body}});
    requests.push_back(json::object{{"headers", headers}, {"body", arrival.body + ' '}});
  }
  return lines_of(output_of(node("check-webhooks.js", {script, key}, json::serialize(requests))));
}

SERVICE_TEST("a subscription gets each matching event logged after its creation, once and signed") {
  const Site site(mode);
  site.admin.publish(envelope(0, "order.paid"));
  const Receiver receiver;
  const json::value created =
      site.admin.post("subscriptions",
                      {{"name", "shop"},
                       {"endpoint", receiver.url()},
                       {"event_types", json::array{"order.*", "audit.recorded"}},
                       {"match_sources", json::array{"test", "ledger"}},
                       {"headers", json::object{{"Authorization", "Bearer theirs"}}}},
                      201);
  const std::string id = text(created.at("id"));
  const std::string trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
  json_of(
      site.admin.send({"POST", "/v1/events", {{"traceparent", trace}}, envelope(1, "order.paid")}));
  REQUIRE(receiver.reaches(1));
  site.admin.publish(envelope(2, "other") + R"({"Type":"order.paid","Source":"else"})" +
                     audit_record("3"));
  for (int i = 4; i < 2000; i += 499) site.admin.publish(envelopes(i, i + 499, "order.sent"));
  REQUIRE(site.admin.reaches(id, "delivered", 1998));
  CHECK(site.admin.figure(id, "backlog") == 0);
  Strings expected = ids_of(3, 2000);
  expected.emplace_back("1");
  CHECK(receiver.events() == sorted(expected));

  const Receiver::Arrival first = receiver.arrivals().front();
  CHECK(first.method == "POST");
  CHECK(first.body.starts_with(
      R"({"ID":"1","Type":"order.paid","Tenant":"default","Source":"test","Time":"2026-06-01T12:00:00Z","Seq":2,"Payload":)"));
  CHECK(first.header("X-Olivares-Event-Type") == "order.paid");
  CHECK(first.header("Authorization") == "Bearer theirs");
  CHECK(first.header("traceparent") == trace);
  CHECK(first.header("X-Olivares-Signature")
            .starts_with(fmt::format("t={},v1=", first.header("X-Olivares-Timestamp"))));
  CHECK(verdicts_of("olivares", text(created.at("secret")), {first}) ==
        Strings{"valid", "invalid"});
  CHECK(site.admin.items("deliveries?status=delivered&limit=1000").size() == 100);
}

SERVICE_TEST("the standard-webhooks scheme verifies with that project's own library") {
  const Site site(mode);
  const Receiver receiver;
  check_refused(site.admin.call("POST", "subscriptions",
                                json::serialize(json::object{{"endpoint", receiver.url()},
                                                             {"signing", "standard-webhooks"},
                                                             {"secret", "plain"}})),
                400, {"whsec_"});
  const json::value created = site.admin.post(
      "subscriptions", {{"endpoint", receiver.url()}, {"signing", "standard-webhooks"}}, 201);
  site.admin.publish(envelope(1) + R"({"ID":"é 1.5%","Type":"t","Payload":"😀"})");
  REQUIRE(receiver.reaches(2));
  CHECK(verdicts_of("standard", text(created.at("secret")), receiver.arrivals()) ==
        Strings{"valid", "invalid", "valid", "invalid"});
  Strings ids;
  for (const Receiver::Arrival& arrival : receiver.arrivals())
    ids.emplace_back(arrival.header("webhook-id"));
  CHECK(sorted(ids) == Strings{"1", "%C3%A9%201%2E5%25"});
}

// Keeps its connections open, but closes the one on which a request has `"Payload":"close"`. It
// does the same for `"Payload":"stale"`, except on a new connection. Small requests only.
class ClosingEndpoint {
 public:
  ClosingEndpoint() = default;
  ClosingEndpoint(const ClosingEndpoint&) = delete;
  ClosingEndpoint& operator=(const ClosingEndpoint&) = delete;
  ~ClosingEndpoint() {
    listener_.shut();
    acceptor_.join();
    for (const rig::Socket& connection : connections_) connection.shut();
  }

  [[nodiscard]] std::string url() const { return fmt::format("http://127.0.0.1:{}/", port_); }

  /// The payload of each request.
  Record payloads;

 private:
  void accept_connections() {
    while (connections_.emplace_back(listener_.accept()).is_open())
      threads_.emplace_back([this, &connection = connections_.back()] { serve(connection); });
  }

  void serve(const rig::Socket& connection) {
    std::string request;
    bool is_new = true;
    for (std::string part; !(part = connection.read()).empty();) {
      request += part;
      if (!request.ends_with('}')) continue;
      const std::string payload =
          text(json::parse(request.substr(request.find('{'))).at("Payload"));
      payloads.add(payload);
      if (payload == "close" || (payload == "stale" && !is_new)) break;
      connection.write("HTTP/1.1 204 No Content\r\n\r\n");
      request.clear();
      is_new = false;
    }
    connection.shut();
  }

  const std::uint16_t port_ = rig::free_port();
  const rig::Socket listener_ = rig::Socket::listen(port_);
  std::list<rig::Socket> connections_;
  std::vector<std::jthread> threads_;
  std::jthread acceptor_{[this] { accept_connections(); }};
};

TEST_CASE("single node: an attempt is one POST, and a closed reused connection costs no wait") {
  const Site site(Mode::single_node, {"--retry-ladder", "1h"});
  const ClosingEndpoint endpoint;
  const std::string id =
      text(site.admin.post("subscriptions", {{"endpoint", endpoint.url()}}, 201).at("id"));
  const auto publish = [&](const char* payload, int count) {
    std::string lines;
    for (int i = 0; i < count; ++i)
      lines += fmt::format(R"({{"Type":"t","Payload":"{}"}})", payload);
    site.admin.publish(lines);
  };
  publish("open", 8);
  REQUIRE(site.admin.reaches(id, "delivered", 8));

  publish("close", 1);
  CHECK(site.admin.await("deliveries?status=queued", 1).at(0).at("attempts") == 2);
  CHECK(std::ranges::count(endpoint.payloads.entries(), "close") == 2);

  // More of them than libcurl's own limit on resends, which it counts across requests.
  for (std::uint64_t delivered = 9; delivered <= 20; ++delivered) {
    publish("stale", 1);
    REQUIRE(site.admin.reaches(id, "delivered", delivered));
  }
  CHECK(std::ranges::count(endpoint.payloads.entries(), "stale") == 24);
  CHECK(site.admin.items("deliveries?status=queued").size() == 1);
}

SERVICE_TEST("the status decides between a retry and a dead letter, and no redirect is followed") {
  const Site site(mode);
  const Receiver elsewhere;
  Receiver receiver;
  receiver.behave([&](const http::Request& request) {
    return http::Response{.status = std::stoi(std::string(request.header("X-Olivares-Event"))),
                          .headers = {{"Location", elsewhere.url()}}};
  });
  const std::map<int, std::uint64_t> attempts{{202, 1}, {299, 1}, {301, 1}, {307, 1},
                                              {400, 1}, {404, 1}, {408, 3}, {425, 3},
                                              {429, 4}, {500, 3}, {503, 3}, {599, 3}};
  // Each has its own subscription, since failures in a row would be an outage.
  for (const auto& [status, count] : attempts) {
    const std::string channel = fmt::format("status.{}", status);
    site.admin.subscribe(receiver, {{"event_types", json::array{json::value(channel)}}});
    site.admin.publish(envelope(status, channel));
  }
  for (const json::value& dead_letter : site.admin.await("dead-letters", attempts.size() - 2)) {
    CHECK(dead_letter.at("status") == "dead");
    CHECK(dead_letter.at("next_attempt_at").is_null());
    CHECK(number(dead_letter.at("attempts")) ==
          attempts.at(static_cast<int>(number(dead_letter.at("last_status")))));
  }
  for (const auto& [status, count] : attempts)
    CHECK(std::ranges::count(receiver.events(), std::to_string(status)) == count);
  CHECK(elsewhere.count() == 0);
}

SERVICE_TEST(
    "a retry waits for its step of the ladder, is signed afresh, and holds back no later event") {
  const Site site(mode, {"--retry-ladder", "1500ms,1h"});
  Receiver receiver;
  receiver.behave([](const http::Request& request) {
    return http::Response{request.header("X-Olivares-Event") == "0" ? 500 : 200};
  });
  site.admin.subscribe(receiver, {{"max_in_flight", 1}});
  site.admin.publish(envelopes(0, 2));
  REQUIRE(receiver.reaches(3));
  const auto arrivals = receiver.arrivals();
  CHECK(arrivals[1].event() == "1");
  CHECK(arrivals[2].time - arrivals[0].time >= 1200ms);
  CHECK(arrivals[2].header("X-Olivares-Timestamp") > arrivals[0].header("X-Olivares-Timestamp"));
  CHECK(arrivals[2].header("X-Olivares-Delivery") == arrivals[0].header("X-Olivares-Delivery"));
  CHECK(is_signed_with(secret, arrivals[2]));
  json::value queued;
  REQUIRE(eventually([&] {
    return (queued = site.admin.await("deliveries?status=queued", 1).at(0)).at("attempts") == 2;
  }));
  CHECK(text(queued.at("id")) == arrivals[0].header("X-Olivares-Delivery"));
  const auto wait =
      Time::parse(text(queued.at("next_attempt_at"))).seconds() - Time::now().seconds();
  CHECK((wait > 2800 && wait <= 4321));
}

SERVICE_TEST("Retry-After sets a wait of up to eight hours, unless it cannot be read") {
  const Site site(mode, {"--retry-ladder", "60s"});
  const std::time_t in_an_hour = Time::now().seconds() + 3600;
  std::tm parts{};
  std::string date(64, '\0');
  date.resize(std::strftime(date.data(), date.size(), "%a, %d %b %Y %H:%M:%S GMT",
                            gmtime_r(&in_an_hour, &parts)));
  const std::vector<std::tuple<std::string, int, int>> cases{
      {"120", 120, 121}, {date, 3570, 3601}, {"0", 48, 73},
      {"junk", 48, 73},  {"-5", 48, 73},     {"99999999999999999999999", 28'800, 28'801}};
  Receiver receiver;
  receiver.behave([&](const http::Request& request) {
    const std::size_t index = std::stoul(std::string(request.header("X-Olivares-Event")));
    return http::Response{.status = index == 0 ? 429 : 503,
                          .headers = {{"Retry-After", std::get<0>(cases.at(index))}}};
  });
  for (int i = 0; i < std::ssize(cases); ++i) {
    const std::string channel = fmt::format("case.{}", i);
    site.admin.subscribe(receiver, {{"event_types", json::array{json::value(channel)}}});
    site.admin.publish(envelope(i, channel));
  }
  for (const json::value& queued : site.admin.await("deliveries?status=queued", cases.size())) {
    const auto& [header, least, most] = cases.at(std::stoul(text(queued.at("event_id"))));
    const auto wait = Time::parse(text(queued.at("next_attempt_at"))).seconds() -
                      Time::parse(text(queued.at("last_attempt_at"))).seconds();
    CHECK_MESSAGE((wait >= least && wait <= most), std::string(header), " gave ", wait);
  }
}

SERVICE_TEST("dead letters are listed by the page, and redelivered, redriven or purged") {
  const Site site(mode);
  Receiver receiver(400);
  const std::string id = site.admin.subscribe(receiver);
  site.admin.publish(envelopes(0, 40));
  const json::array dead = site.admin.await("dead-letters", 40);
  std::set<std::string> paged;
  for (json::value page = site.admin.get("dead-letters?limit=7");;
       page = site.admin.get("dead-letters?limit=7&cursor=" + text(page.at("cursor")))) {
    for (const json::value& dead_letter : page.at("items").as_array())
      CHECK(paged.insert(text(dead_letter.at("id"))).second);
    if (page.at("has_more") == false) break;
  }
  CHECK(paged.size() == 40);

  receiver.answer(500);
  const std::string one = text(dead.at(20).at("id"));
  CHECK(site.admin.post("deliveries/" + one + "/redeliver").at("status") == "queued");
  REQUIRE(receiver.reaches(43));
  CHECK(site.admin.await("dead-letters", 40).back().at("attempts") == 3);
  CHECK(receiver.arrivals().back().header("X-Olivares-Delivery") == one);

  receiver.answer(200);
  json_of(site.admin.call("DELETE", "dead-letters/" + one), 204);
  CHECK(site.admin.post("dead-letters/purge", {{"subscription", id}, {"limit", 9}}).at("count") ==
        9);
  CHECK(site.admin.post("dead-letters/redrive", {{"subscription", id}}).at("count") == 30);
  REQUIRE(site.admin.reaches(id, "delivered", 30));
  CHECK(site.admin.items("dead-letters").empty());
  CHECK(receiver.count() == 73);
  site.admin.post("deliveries/" + text(site.admin.items("deliveries").at(0).at("id")) +
                  "/redeliver");
  CHECK(receiver.reaches(74));
  check_refused(site.admin.call("POST", "deliveries/" + id + "-41-0/redeliver"), 404);
}

SERVICE_TEST("a replay keeps each event's ID under a new delivery ID") {
  const Site site(mode);
  site.admin.publish(envelopes(0, 2));
  const Receiver receiver;
  const std::string id =
      site.admin.subscribe(receiver, {{"event_types", json::array{"test.event"}}});
  site.admin.publish(envelopes(2, 4) + envelope(4, "other"));
  site.admin.post("subscriptions/" + id + "/replay", {{"from_seq", 2}, {"to_seq", 3}});
  CHECK(site.admin.post("subscriptions/" + id + "/replay", {{"from_seq", 3}}).at("to_seq") == 5);
  REQUIRE(site.admin.reaches(id, "delivered", 6));
  CHECK(receiver.events() == Strings{"1", "2", "2", "2", "3", "3"});
  std::set<std::string> deliveries;
  for (const Receiver::Arrival& arrival : receiver.arrivals())
    deliveries.emplace(arrival.header("X-Olivares-Delivery"));
  CHECK(deliveries.size() == 6);
  CHECK(site.admin.figure(id, "backlog") == 0);
  check_refused(
      site.admin.call("POST", "subscriptions/" + id + "/replay", R"({"from_seq":3,"to_seq":2})"),
      400, {"to_seq"});
}

SERVICE_TEST("a replay can be chosen by time, and says how many events it sends") {
  const Site site(mode, {}, 1);
  const auto next_moment = [] {
    const Time start = Time::now();
    REQUIRE(eventually([&] { return Time::now().to_chrono() > start.to_chrono() + 2ms; }));
    return Time(start.to_chrono() + 1ms).to_string();
  };
  site.admin.publish(envelopes(0, 5));
  const std::string from = next_moment();
  site.admin.publish(envelopes(5, 8) + envelope(8, "other"));
  const std::string to = next_moment();
  site.admin.publish(envelopes(9, 12));
  const Receiver receiver;
  const std::string id =
      site.admin.subscribe(receiver, {{"event_types", json::array{"test.event"}}});
  const std::string path = "subscriptions/" + id + "/replay";
  CHECK(site.admin.post(path, {{"from_time", "2000-01-01T00:00:00Z"}, {"dry_run", true}})
            .at("events") == 11);
  CHECK(site.admin.post(path, {{"from_time", "9000-01-01T00:00:00Z"}}).at("events") == 0);
  CHECK(json::parse(output_of(
            site.admin.run({"webhooks", "replay", id, "--from", from, "--to", to, "--json"}))) ==
        json::object{{"from_seq", 6}, {"to_seq", 9}, {"events", 3}, {"count_is_complete", true}});
  REQUIRE(site.admin.reaches(id, "delivered", 3));
  CHECK(receiver.events() == ids_of(5, 8));
  check_refused(site.admin.call("POST", path, R"({"from_time":"noon"})"), 400, {"a time such as"});
  check_refused(site.admin.call("POST", path, "{}"), 400, {"from_seq", "from_time"});
}

SERVICE_TEST("a rotation can keep the old secret for a period, during which both sign") {
  Site site(mode, {}, 1);
  const Receiver receiver;
  const std::string id = site.admin.subscribe(receiver, {{"secret", "first"}});
  const std::string path = "subscriptions/" + id;
  const auto valid_secrets = [&] {
    REQUIRE(site.admin.post(path + "/test").at("delivered") == true);
    Strings valid{"first", "second", "third", "fourth"};
    std::erase_if(valid, [&](const std::string& key) {
      return !is_signed_with(key, receiver.arrivals().back());
    });
    return valid;
  };
  site.admin.post(path + "/rotate-secret", {{"secret", "second"}, {"keep_old_ms", 3'600'000}});
  site.admin.post("/v1/reseal");
  site.crash_and_restart();
  CHECK(valid_secrets() == Strings{"first", "second"});
  site.admin.post(path + "/rotate-secret", {{"secret", "third"}});
  CHECK(valid_secrets() == Strings{"third"});
  site.admin.post(path + "/rotate-secret", {{"secret", "fourth"}, {"keep_old_ms", 200}});
  REQUIRE(eventually([&] { return site.admin.get(path).at("old_secret_until").is_null(); }));
  CHECK(valid_secrets() == Strings{"fourth"});

  const std::string old = "whsec_" + std::string(32, 'A');
  site.admin.patch(id, {{"signing", "standard-webhooks"}, {"secret", old}});
  const std::string rotated =
      lines_of(output_of(site.admin.run({"webhooks", "rotate", id, "--keep-old", "1h"}))).at(0);
  site.admin.post(path + "/test");
  const Receiver::Arrival arrival = receiver.arrivals().back();
  for (const std::string& key : {old, rotated}) {
    CHECK_NOTHROW(
        webhook::verify_standard(key,
                                 {arrival.header("webhook-id"), arrival.header("webhook-timestamp"),
                                  arrival.header("webhook-signature")},
                                 arrival.body));
  }
}

SERVICE_TEST(
    "a pause keeps retries and backlog, a narrower filter drops neither, and retries use a new "
    "secret") {
  const Site site(mode, {"--retry-ladder", "2s"});
  Receiver receiver(500);
  const Receiver witness;
  const std::string id = site.admin.subscribe(receiver, {{"event_types", json::array{"a", "b"}}});
  site.admin.publish(envelope(0, "a"));
  REQUIRE(receiver.reaches(1));
  site.admin.patch(id, {{"enabled", false}});
  site.admin.publish(envelope(1, "b") + envelope(2, "c"));
  site.admin.patch(id, {{"event_types", json::array{"a", "c"}}});
  site.admin.publish(envelope(3, "b") + envelope(4, "c"));
  const std::string rotated =
      text(site.admin.post("subscriptions/" + id + "/rotate-secret").at("secret"));
  const Time due = Time::parse(
      text(site.admin.await("deliveries?status=queued", 1).at(0).at("next_attempt_at")));
  REQUIRE(eventually([&] { return Time::now() > due; }));
  site.admin.subscribe(witness);
  site.admin.publish(envelope(5, "d"));
  REQUIRE(witness.reaches(1));
  CHECK(receiver.count() == 1);
  CHECK(site.admin.figure(id, "backlog") == 3);
  CHECK(site.admin.figure(id, "oldest_age_seconds") >= 1);

  receiver.answer(200);
  site.admin.patch(id, {{"enabled", true}});
  REQUIRE(site.admin.reaches(id, "delivered", 3));
  CHECK(receiver.events() == Strings{"0", "0", "1", "4"});
  CHECK(std::ranges::count_if(receiver.arrivals(), [&](const auto& arrival) {
          return is_signed_with(rotated, arrival);
        }) == 3);
  CHECK(site.admin.post("subscriptions/" + id + "/rotate-secret", {{"secret", "theirs"}})
            .at("secret") == "theirs");
  CHECK(site.admin.post("subscriptions/" + id + "/test").at("delivered") == true);
  CHECK(is_signed_with("theirs", receiver.arrivals().back()));
}

SERVICE_TEST("headers are never shown, and stay when the endpoint's path changes") {
  const Site site(mode);
  const Receiver first;
  const Receiver second(503);
  const std::string id =
      site.admin.subscribe(first, {{"headers", json::object{{"X-Token", "private"}}}});
  CHECK(!contains(site.admin.call("GET", "subscriptions").body, "private"));
  site.admin.patch(id, {{"endpoint", first.url() + "/new"}});
  site.admin.post("subscriptions/" + id + "/test");
  CHECK(first.arrivals().at(0).header("X-Token") == "private");
  const json::value outcome =
      site.admin.post("subscriptions/" + site.admin.subscribe(second) + "/test");
  CHECK(outcome.at("delivered") == false);
  CHECK(outcome.at("last_status") == 503);
  for (const char* headers : {R"({"Host":"a"})", R"({"X-Olivares-Event":"a"})",
                              R"({"A":"b\r\nC: d"})", R"({"A b":"c"})"}) {
    check_refused(site.admin.call("PATCH", "subscriptions/" + id,
                                  fmt::format(R"({{"headers":{}}})", headers)),
                  400, {"headers"});
  }
  check_refused(site.admin.call("PATCH", "subscriptions/" + id, R"({"event_type":["a"]})"), 400,
                {"event_types"});
}

SERVICE_TEST(
    "a hanging endpoint with a backlog of 100,000 delays no other, and costs little memory") {
  const Site site(mode);
  Receiver hanging;
  hanging.hang();
  const Receiver healthy;
  const std::string stuck =
      site.admin.subscribe(hanging, {{"event_types", json::array{"bulk"}}, {"max_in_flight", 5}});
  site.admin.subscribe(healthy, {{"event_types", json::array{"test.event"}}});
  for (int i = 1000; i < 101'000; i += 2000)
    site.admin.publish(envelopes(i, i + 2000, "bulk", 200));
  for (int i = 0; i < 50; ++i) {
    site.admin.publish(envelope(i));
    REQUIRE(healthy.reaches(i + 1, 9s));
  }
  REQUIRE(hanging.reaches(6));
  const auto arrivals = hanging.arrivals();
  CHECK(arrivals[5].time - arrivals[0].time > 9s);
  CHECK(site.admin.reaches(stuck, "backlog", 100'000));
  for (const rig::ServiceNode& node : site.nodes)
    CHECK(rig::usage_of(node.id()).peak_bytes < memory_allowed);
}

TEST_CASE("single node: tests of a hanging endpoint hold up no other request") {
  const Site site(Mode::single_node);
  Receiver receiver;
  receiver.hang();
  const std::string test = "subscriptions/" + site.admin.subscribe(receiver) + "/test";
  std::vector<std::jthread> testers(4);
  for (std::jthread& tester : testers) tester = std::jthread([&] { site.admin.post(test); });
  CHECK(receiver.reaches(4));
  check_refused(site.admin.call("POST", test), 429);
  receiver.answer(200);
}

SERVICE_TEST("an attempt reads a bounded part of the reply, and a closed port is retried") {
  const Site site(mode);
  const std::uint16_t port = rig::free_port();
  const std::string id = text(
      site.admin
          .post("subscriptions", {{"endpoint", fmt::format("http://127.0.0.1:{}/", port)}}, 201)
          .at("id"));
  site.admin.publish(envelope(0));
  const json::value dead_letter = site.admin.await("dead-letters", 1).at(0);
  CHECK(dead_letter.at("attempts") == 3);
  CHECK(dead_letter.at("last_status") == 0);

  const rig::Socket listener = rig::Socket::listen(port);
  site.admin.publish(envelope(1));
  const rig::Socket connection = listener.accept();
  CHECK(connection.read().starts_with("POST / "));
  connection.write("HTTP/1.1 200 OK\r\nContent-Length: 1000000000\r\n\r\n");
  int parts = 0;
  while (parts < 1000 && connection.write(std::string(mebibyte / 16, 'x'))) ++parts;
  CHECK(parts < 1000);
  CHECK(site.admin.reaches(id, "delivered", 1));
}

}  // namespace
}  // namespace busway::test
