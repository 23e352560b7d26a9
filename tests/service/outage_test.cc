// Endpoints that fail, are gone, or ask for fewer requests.

#include "tests/service/site.h"

namespace busway::test {
namespace {

bool reaches_state(const User& user, const std::string& id, const char* state) {
  return eventually([&] { return user.get("subscriptions/" + id).at("state") == state; });
}

void check_metric(const User& user, const char* name, const std::string& id) {
  const std::string line =
      fmt::format(R"(busway_subscription_{}{{tenant="default",subscription="{}"}} 1)", name, id);
  // Each node's metrics follow the stored state within a moment.
  CHECK_MESSAGE(eventually([&] { return contains(user.call("GET", "/metrics").body, line); }),
                line);
}

SERVICE_TEST("a failing endpoint gets only probes, and then everything, even after a restart") {
  Site site(mode, {"--retry-ladder", "1s"});
  Receiver receiver(404);
  const std::string id = site.admin.subscribe(receiver, {{"max_in_flight", 2}});
  site.admin.publish(envelope(0));
  REQUIRE(site.admin.reaches(id, "dead", 1));
  CHECK(site.admin.get("subscriptions/" + id).at("state") == "active");

  site.admin.publish(envelopes(1, 500));
  REQUIRE(reaches_state(site.admin, id, "failing"));
  check_metric(site.admin, "failing", id);
  check_mentions(site.admin.run({"status"}).output, {"failing"});
  REQUIRE(receiver.reaches(10));
  const auto arrivals = receiver.arrivals();
  CHECK(arrivals[9].event() != arrivals[8].event());
  CHECK(arrivals[9].time - arrivals[8].time >= 300ms);
  CHECK(site.admin.reaches(id, "dead", 0));
  CHECK(site.admin.figure(id, "retrying") < 100);

  for (rig::ServiceNode& node : site.nodes) REQUIRE(node.stop() == 0);
  for (rig::ServiceNode& node : site.nodes) node.start();
  CHECK(site.admin.get("subscriptions/" + id).at("state") == "failing");
  receiver.answer(200);
  REQUIRE(site.admin.reaches(id, "delivered", 500));
  CHECK(site.admin.get("subscriptions/" + id).at("state") == "active");
  CHECK(site.admin.figure(id, "dead") == 0);
}

TEST_CASE("single node: events that fail again after their outage become dead letters") {
  const Site site(Mode::single_node);
  Receiver receiver;
  receiver.behave([](const http::Request& request) {
    return http::Response{request.header("X-Olivares-Event-Type") == "bad" ? 404 : 200};
  });
  const std::string id = site.admin.subscribe(receiver);
  site.admin.publish(envelopes(0, 6, "bad"));
  REQUIRE(reaches_state(site.admin, id, "failing"));
  REQUIRE(site.admin.reaches(id, "retrying", 6));
  site.admin.publish(envelope(6));
  CHECK(site.admin.reaches(id, "dead", 6));
  CHECK(reaches_state(site.admin, id, "active"));
}

SERVICE_TEST("a 410 or a long outage suspends a subscription, which stays owed everything") {
  const Site site(mode, {"--suspend-after", "1s"});
  Receiver gone(410);
  Receiver down(503);
  const std::string gone_id = site.admin.subscribe(gone, {{"max_in_flight", 1}});
  const std::string down_id = site.admin.subscribe(down);
  site.admin.publish(envelopes(0, 50));
  for (const std::string& id : {gone_id, down_id}) {
    REQUIRE(reaches_state(site.admin, id, "suspended"));
    check_metric(site.admin, "suspended", id);
    CHECK(site.admin.reaches(id, "backlog", 50));
  }
  check_mentions(text(site.admin.get("subscriptions/" + gone_id).at("suspended_because")), {"410"});
  check_mentions(site.admin.run({"webhooks", "list"}).output, {"suspended"});
  CHECK(gone.count() == 1);

  gone.answer(200);
  down.answer(200);
  for (const std::string& id : {gone_id, down_id}) {
    CHECK(site.admin.patch(id, {{"enabled", true}}).at("suspended_because") == "");
    CHECK(site.admin.reaches(id, "delivered", 50));
  }
}

SERVICE_TEST("a 429 pauses the whole subscription, and uses no attempt while others get through") {
  const Site site(mode, {"--retry-ladder", "1h"});
  Receiver receiver;
  receiver.behave([requests = 0](const http::Request&) mutable {
    if (++requests != 20) return http::Response{};
    return http::Response{.status = 429, .headers = {{"Retry-After", "1"}}};
  });
  const std::string id = site.admin.subscribe(receiver, {{"max_in_flight", 1}});
  site.admin.publish(envelopes(0, 22));
  REQUIRE(site.admin.reaches(id, "delivered", 22));
  const auto arrivals = receiver.arrivals();
  CHECK(arrivals.size() == 23);
  CHECK(arrivals[20].time - arrivals[19].time >= 1s);
}

TEST_CASE("single node: max_per_second spaces out a subscription's attempts") {
  const Site site(Mode::single_node);
  const Receiver receiver;
  const std::string id = site.admin.subscribe(receiver);
  CHECK(site.admin.run({"webhooks", "update", id, "--max-per-second", "20"}).status == 0);
  const auto began = std::chrono::steady_clock::now();
  site.admin.publish(envelopes(0, 21));
  REQUIRE(receiver.reaches(21));
  CHECK(receiver.arrivals().back().time - began >= 1s);
  check_refused(site.admin.call("PATCH", "subscriptions/" + id, R"({"max_per_second":-1})"), 400,
                {"max_per_second"});
}

}  // namespace
}  // namespace busway::test
