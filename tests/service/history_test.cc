#include "base/uuid.h"
#include "tests/service/site.h"

namespace busway::test {
namespace {

/// The deliveries of an event, by the name of their subscription. A replay adds its number.
std::map<std::string, json::object> outcomes_of(const User& user, const std::string& id) {
  std::map<std::string, json::object> outcomes;
  for (const json::value& item : user.items("deliveries?event_id=" + id)) {
    const std::uint64_t replay = number(item.at("replay"));
    outcomes[text(item.at("subscription_name")) + (replay == 0 ? "" : std::to_string(replay))] =
        item.as_object();
  }
  return outcomes;
}

json::object await_status(const User& user, const std::string& id, const std::string& name,
                          const std::string& status) {
  json::object found;
  const bool has_come = eventually([&] {
    found = outcomes_of(user, id)[name];
    return found["status"] == status.c_str();
  });
  REQUIRE_MESSAGE(has_come, name, " has ", json::serialize(found));
  return found;
}

std::vector<std::uint64_t> statuses_in(const json::object& delivery) {
  std::vector<std::uint64_t> statuses;
  for (const json::value& attempt : delivery.at("history").as_array())
    statuses.push_back(number(attempt.at("status")));
  return statuses;
}

SERVICE_TEST("an event's deliveries say what each subscription has done with it") {
  const Site site(mode, {"--retry-ladder", "1h"});
  const User& admin = site.admin;
  const Receiver good;
  const Receiver busy(503);
  const Receiver refusing(400);
  admin.subscribe(good, {{"name", "good"}});
  admin.subscribe(good, {{"name", "other"}, {"event_types", json::array{"other"}}});
  const std::string paused = admin.subscribe(good, {{"name", "paused"}, {"enabled", false}});
  const std::string denied = admin.subscribe(good, {{"name", "denied"}});
  admin.subscribe(busy, {{"name", "busy"}});
  const std::string dead = admin.subscribe(refusing, {{"name", "dead"}});
  admin.post("policies", {{"subscription", denied}}, 201);
  admin.publish(envelope(1));
  admin.subscribe(good, {{"name", "newer"}});

  CHECK(statuses_in(await_status(admin, "1", "good", "delivered")) == std::vector{200UL});
  CHECK(await_status(admin, "1", "busy", "queued").at("next_attempt_at").is_string());
  CHECK(statuses_in(await_status(admin, "1", "denied", "denied")).empty());
  await_status(admin, "1", "dead", "dead");
  await_status(admin, "1", "paused", "waiting");
  await_status(admin, "1", "other", "filtered");
  await_status(admin, "1", "newer", "filtered");
  CHECK(admin.items("deliveries?status=waiting&subscription=" + paused).at(0).at("event_id") ==
        "1");
  CHECK(admin.items("deliveries?event_seq=1&subscription=" + dead).size() == 1);
  const json::value page = admin.get("deliveries?event_id=1&limit=4");
  CHECK(admin.items("deliveries?event_id=1&cursor=" + text(page.at("cursor"))).size() == 3);
  check_refused(admin.call("GET", "deliveries?event_id=2"), 404);
  check_mentions(output_of(admin.run({"find", "1"})),
                 {"Seq 1", R"("ID":"1")", "waiting", "filtered", "the endpoint answered 400"});
  check_fails(admin.run({"find", "2"}), 1, {"no event"});

  admin.post("dead-letters/purge", {{"subscription", dead}});
  CHECK(statuses_in(await_status(admin, "1", "dead", "discarded")) == std::vector{400UL});
}

SERVICE_TEST("every attempt is kept through a redrive and a crash and only admins see replies") {
  Site site(mode);
  const User& admin = site.admin;
  const std::string reply = "Bearer echoed-token\xff" + std::string(2000, 'x');
  Receiver receiver;
  receiver.behave([&](const http::Request&) { return http::Response{500, reply}; });
  const std::string id = admin.subscribe(receiver, {{"name", "n"}});
  admin.publish(envelope(0));
  await_status(admin, "0", "n", "dead");
  receiver.answer(200);
  admin.post("dead-letters/redrive", {{"subscription", id}});
  admin.publish(envelopes(1, 600));
  REQUIRE(admin.reaches(id, "delivered", 600));
  admin.post("subscriptions/" + id + "/replay", {{"from_seq", 1}, {"to_seq", 1}});
  await_status(admin, "0", "n1", "delivered");
  site.crash_and_restart();

  const json::object delivery = await_status(admin, "0", "n", "delivered");
  CHECK(statuses_in(delivery) == std::vector{500UL, 500UL, 500UL, 200UL});
  CHECK(delivery.at("attempts") == 4);
  const json::array& history = delivery.at("history").as_array();
  CHECK(Time::parse(text(history[0].at("at"))) < Time::parse(text(history[3].at("at"))));
  CHECK(history[0].at("error") == "the endpoint answered 500");
  check_mentions(text(history[0].at("reply")), {"Bearer echoed-token"});
  CHECK(std::ranges::count(text(history[0].at("reply")).substr(24), 'x') <= 1024);
  CHECK(!history[3].as_object().contains("reply"));
  for (const char* event : {"255", "256", "599"})
    CHECK(statuses_in(outcomes_of(admin, event).at("n")) == std::vector{200UL});
  CHECK(!contains(admin.with_role("editor").call("GET", "deliveries?event_id=0").body, "echoed"));
  CHECK(!is_stored_in(site.store(), "echoed-token"));
}

SERVICE_TEST("the history has each lease of a pull subscription") {
  const Site site(mode);
  const User& admin = site.admin;
  admin.post("subscriptions", {{"name", "n"}}, 201);
  admin.publish(envelope(0));
  const auto lease = [&] {
    return admin.post("subscriptions/n/pull").at("items").at(0).at("lease");
  };
  const json::object failure{{"lease", lease()}, {"error", "no stock"}};
  admin.post("subscriptions/n/settle", {{"retry", json::array{failure}}});
  json::array second;
  second.push_back(lease());
  admin.post("subscriptions/n/settle", {{"ack", second}});
  const json::value history = await_status(admin, "0", "n", "delivered").at("history");
  REQUIRE(history.as_array().size() == 2);
  CHECK(history.at(0).at("error") == "no stock");
}

SERVICE_TEST("past its budget the history drops its oldest attempts and delivery goes on") {
  const Site site(mode, {"--log-size", "4MiB"}, 1);
  const User& admin = site.admin;
  Receiver receiver;
  receiver.behave([](const http::Request&) {
    std::string noise;
    while (noise.size() < 1024) noise += random_token();
    return http::Response{400, noise};
  });
  const std::string id = admin.subscribe(receiver, {{"name", "n"}});
  for (int first = 0; first < 2000; first += 500) {
    admin.publish(envelopes(first, first + 500));
    REQUIRE(admin.reaches(id, "failed", first + 500));
  }
  CHECK(statuses_in(await_status(admin, "0", "n", "dead")).empty());
  CHECK(statuses_in(await_status(admin, "1999", "n", "dead")) == std::vector{400UL});
}

}  // namespace
}  // namespace busway::test
