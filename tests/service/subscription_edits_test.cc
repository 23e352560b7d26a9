#include "tests/service/site.h"

namespace busway::test {
namespace {

SERVICE_TEST("a change of headers sets and removes only those that it names") {
  const Site site(mode, {}, 1);
  const Receiver receiver;
  const std::string id =
      site.admin.subscribe(receiver, {{"headers", json::parse(R"({"A":"1","B":"2","C":"3"})")}});
  CHECK(site.admin.patch(id, {{"headers", json::parse(R"({"b":"new","c":null,"D":"4"})")}})
            .at("header_names") == json::array{"A", "b", "D"});
  site.admin.post("subscriptions/" + id + "/test");
  const auto arrival = receiver.arrivals().at(0);
  CHECK(arrival.header("A") == "1");
  CHECK(arrival.header("B") == "new");
  CHECK(arrival.header("C").empty());
  CHECK(arrival.header("D") == "4");
}

SERVICE_TEST("an endpoint moves to another origin only when each header is given or removed") {
  const Site site(mode, {}, 1);
  const Receiver first;
  const Receiver second;
  const std::string id =
      site.admin.subscribe(first, {{"headers", json::parse(R"({"X-Old":"1","X-Token":"2"})")}});
  const std::string path = "subscriptions/" + id;
  const auto move_to = [&](const std::string& endpoint, const char* headers) {
    return site.admin.call("PATCH", path,
                           fmt::format(R"({{"endpoint":"{}","headers":{}}})", endpoint, headers));
  };
  check_refused(move_to(second.url(), "null"), 409, {"X-Old, X-Token"});
  check_refused(move_to(second.url(), R"({"X-Old":null})"), 409, {"these: X-Token"});
  check_refused(move_to("https" + first.url().substr(4), "{}"), 409, {"X-Old, X-Token"});
  CHECK(text(site.admin.get(path).at("endpoint")) == first.url());
  CHECK(json_of(move_to(second.url(), R"({"X-Old":null,"x-token":"3"})")).at("header_names") ==
        json::array{"x-token"});
  site.admin.post(path + "/test");
  CHECK(second.arrivals().at(0).header("X-Token") == "3");
  CHECK(second.arrivals().at(0).header("X-Old").empty());
}

TEST_CASE("single node: webhooks update changes single headers, and keeps a source whole") {
  const Site site(Mode::single_node);
  const Receiver first;
  const Receiver second;
  const std::string id =
      site.admin.subscribe(first, {{"headers", json::parse(R"({"A":"1","B":"2"})")}});
  output_of(site.admin.run({"webhooks", "update", id, "--remove-header", "B", "--headers",
                            site.scratch.write("headers", "C: 3\n"), "--source", "Acme, Inc.",
                            "--source", "shop"}));
  const json::value changed = site.admin.get("subscriptions/" + id);
  CHECK(changed.at("header_names") == json::array{"A", "C"});
  CHECK(changed.at("match_sources") == json::array{"Acme, Inc.", "shop"});
  check_fails(site.admin.run({"webhooks", "update", id, "--endpoint", second.url()}), 1, {"A, C"});
}

SERVICE_TEST("a purge or a redrive after a dry run leaves the dead letters that came later") {
  const Site site(mode);
  const Receiver receiver(400);
  const std::string id = site.admin.subscribe(receiver, {{"max_in_flight", 1}});
  const auto dry_run = [&] {
    return site.admin.post("dead-letters/purge", {{"subscription", id}, {"dry_run", true}});
  };
  const auto act = [&](const std::string& action, const json::value& counted) {
    return site.admin
        .post("dead-letters/" + action, {{"subscription", id}, {"through", counted.at("through")}})
        .at("count");
  };
  const json::value none = dry_run();
  CHECK(none.at("count") == 0);
  site.admin.publish(envelopes(0, 5));
  const json::array first = site.admin.await("dead-letters", 5);
  CHECK(act("purge", none) == 0);
  const json::value five = dry_run();
  CHECK(five.at("count") == 5);

  json_of(site.admin.call("DELETE", "dead-letters/" + text(first.at(0).at("id"))), 204);
  site.admin.publish(envelopes(5, 8));
  REQUIRE(site.admin.reaches(id, "dead", 7));
  CHECK(act("purge", five) == 4);
  CHECK(act("redrive", five) == 0);
  CHECK(site.admin.await("dead-letters", 3).at(0).at("event_id") == "5");
}

}  // namespace
}  // namespace busway::test
