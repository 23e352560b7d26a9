#include <cstring>

#include "tests/service/site.h"

namespace busway::test {
namespace {

// Reads one item a page, so that the cursors are tested too.
Strings event_ids(const User& user, const std::string& route) {
  Strings ids;
  for (std::string cursor;;) {
    const json::value page = user.get(fmt::format("{}?limit=1&cursor={}", route, cursor));
    for (const json::value& item : page.at("items").as_array())
      ids.push_back(text(item.at("event_id")));
    if (page.at("has_more") == false) return ids;
    cursor = text(page.at("cursor"));
  }
}

SERVICE_TEST("a policy hides the deliveries of the events that it denies") {
  const Site site(mode, {"--retry-ladder", "1h"});
  const Receiver accepting;
  const Receiver failing(500);
  const Receiver refusing(400);
  for (const Receiver* receiver : {&accepting, &failing, &refusing})
    site.admin.subscribe(*receiver, {{"role", "editor"}, {"max_in_flight", 1}});
  site.admin.subscribe(accepting, {{"event_types", json::array{"med.*"}}});
  site.admin.post("policies", {{"channel", "med.*"}, {"role", "viewer"}}, 201);
  site.admin.post("policies", {{"source", "clinic"}, {"role", "viewer"}}, 201);
  site.admin.publish(envelope(0, "med.result") + envelope(1) +
                     R"({"ID":"2","Type":"test.event","Source":"clinic"})");
  REQUIRE(site.admin.await("deliveries", 10).size() == 10);

  const User reader = site.admin.with_role("viewer");
  CHECK(event_ids(reader, "deliveries") == Strings{"1", "1", "1"});
  CHECK(event_ids(reader, "dead-letters") == Strings{"1"});
  CHECK(reader.items("dead-letters?status=denied").empty());
  const User writer = site.admin.with_role("editor");
  CHECK(writer.items("deliveries").size() == 10);

  site.admin.post("policies", {{"channel", ">"}}, 201);
  CHECK(writer.items("deliveries").empty());
  CHECK(site.admin.items("deliveries").size() == 10);
}

SERVICE_TEST("the status leaves out subscriptions whose figures include denied events") {
  const Site site(mode, {}, 1);
  const Receiver receiver(400);
  const std::string mixed = site.admin.subscribe(receiver, {{"role", "editor"}});
  const std::string plain =
      site.admin.subscribe(receiver, {{"event_types", json::array{"test.*"}}});
  const User reader = site.admin.with_role("viewer");
  site.admin.publish(envelope(0, "med.result"));
  REQUIRE(reader.reaches(mixed, "dead", 1));
  site.admin.post("policies", {{"channel", "med.*"}, {"role", "viewer"}}, 201);
  const json::value status = reader.get("/v1/status");
  CHECK(status.at("withheld") == json::array{mixed});
  REQUIRE(status.at("subscriptions").as_array().size() == 1);
  CHECK(text(status.at("subscriptions").at(0).at("id")) == plain);
  check_mentions(output_of(reader.run({"status"})), {"Not shown", "1 subscription"});
  CHECK(site.admin.with_role("editor").figure(mixed, "dead") == 1);
}

SERVICE_TEST("an endpoint's path and query are shown only to those who may change it") {
  const Site site(mode, {}, 1);
  std::string origin;
  {
    const Receiver closed;
    origin = closed.url().substr(0, closed.url().find('/', std::strlen("http://")));
  }
  const std::string endpoint = origin + "/a-token?key=a-token#a-token";
  const std::string id = text(
      site.admin.post("subscriptions", {{"endpoint", endpoint}, {"role", "admin"}}, 201).at("id"));
  site.admin.publish(envelope(0));
  REQUIRE(site.admin.await("dead-letters", 1).at(0).at("last_error") != "");
  CHECK(text(site.admin.with_role("admin").get("subscriptions/" + id).at("endpoint")) == endpoint);
  for (const char* role : {"viewer", "editor"}) {
    const User user = site.admin.with_role(role);
    CHECK(text(user.get("subscriptions/" + id).at("endpoint")) == origin + "/…");
    for (const char* path : {"subscriptions", "deliveries", "dead-letters", "/v1/status"})
      CHECK_MESSAGE(!contains(json::serialize(user.get(path)), "a-token"), std::string(path));
  }
  CHECK(!contains(site.log(), "a-token"));
}

}  // namespace
}  // namespace busway::test
