#include <set>

#include "tests/service/site.h"

namespace busway::test {
namespace {

std::uint64_t log_figure(const User& user, const char* name) {
  return number(user.get("/v1/status").at("log").at(name));
}

SERVICE_TEST(
    "an event that ages out before it is delivered is still delivered, and reads report the gap") {
  const Site site(mode, {"--retention", "1s"});
  const Receiver receiver;
  const std::string id = site.admin.subscribe(
      receiver, {{"enabled", false}, {"event_types", json::array{"test.event"}}});
  site.admin.publish(envelopes(0, 5) + envelope(5, "other"));
  REQUIRE(eventually([&] { return log_figure(site.admin, "first_seq") == 7; }));
  CHECK(site.admin.figure(id, "backlog") == 5);
  const json::value gap = json::parse(R"({"from_seq":2,"to_seq":6})");
  CHECK(site.admin.get("events?since_seq=2").at("gap") == gap);
  CHECK(site.admin.get("events?since_seq=2").at("next_seq") == 7);
  CHECK(!site.admin.get("events").as_object().contains("gap"));
  CHECK(site.admin.post("subscriptions/" + id + "/replay", {{"from_seq", 2}}).at("gap") == gap);
  CHECK(site.admin.post("subscriptions/" + id + "/replay", {{"from_time", "2000-01-01T00:00:00Z"}})
            .at_pointer("/gap/to_seq") == 6);

  site.admin.patch(id, {{"enabled", true}});
  REQUIRE(receiver.reaches(5));
  CHECK(receiver.events() == ids_of(0, 5));
  rig::Command command = busway_command({"sub", "--from", "2", "--server", site.url()});
  command.environment = {"BUSWAY_KEY=" + rig::admin_key};
  const rig::Process tail(command);
  REQUIRE(eventually([&] { return contains(tail.errors(), R"("to_seq":6)"); }));
  check_mentions(tail.errors(), {"no longer keeps"});
  CHECK(site.admin.publish(envelope(6)).at(0).at("seq") == 7);
  // On a busy machine, an event can age out before the reader gets to it.
  int next = 7;
  CHECK(eventually([&] {
    site.admin.publish(envelope(next++));
    return contains(tail.output(), R"("Seq":)");
  }));
}

SERVICE_TEST("a log stays within its bytes and its durable events, and keeps the newest") {
  const Site site(mode, {"--log-size", "2MiB", "--max-durable-events", "100"});
  const User acme = site.new_tenant("acme");
  for (int i = 0; i < 1000; i += 20) site.admin.publish(envelopes(i, i + 20, "test.event", 10'000));
  for (int i = 0; i < 150; i += 10) acme.publish(envelopes(i, i + 10, "work.own"));
  REQUIRE(eventually([&] { return log_figure(site.admin, "bytes") < 2 * mebibyte; }));
  CHECK(log_figure(site.admin, "bytes") > mebibyte);
  CHECK(site.admin.logged().back() == "999");
  REQUIRE(eventually([&] { return log_figure(acme, "durable_events") == 100; }));
  CHECK(acme.logged() == ids_of(50, 150));
}

SERVICE_TEST("one subscription's dead letters stop neither the intake nor another subscription") {
  const Site site(mode, {"--tenant-log-size", "2MiB"});
  const User acme = site.new_tenant("acme");
  Receiver receiver(400);
  const std::string id = acme.subscribe(receiver, {{"event_types", json::array{"test.event"}}});
  constexpr int accepted = 300;
  for (int i = 0; i < accepted; i += 10) acme.publish(envelopes(i, i + 10, "test.event", 20'000));
  REQUIRE(eventually([&] { return log_figure(acme, "letter_bytes") >= mebibyte / 4 * 3; }));

  const Receiver other(400);
  const std::string other_id = acme.subscribe(other, {{"event_types", json::array{"other"}}});
  acme.publish(envelopes(1000, 1100, "other"));
  CHECK(acme.reaches(other_id, "dead", 100));

  std::set<std::string> delivered;
  std::atomic<int> distinct = 0;
  receiver.behave([&](const http::Request& request) {
    distinct += delivered.emplace(request.header("X-Olivares-Event")).second ? 1 : 0;
    return http::Response{};
  });
  CHECK(eventually([&] {
    acme.post("dead-letters/redrive", {{"subscription", id}});
    return distinct == accepted;
  }));
  receiver.answer(200);
}

SERVICE_TEST("deleting a subscription frees what it held") {
  const Site site(mode);
  const Receiver receiver(400);
  const std::string id = site.admin.subscribe(receiver);
  site.admin.publish(envelopes(0, 600));
  REQUIRE(site.admin.reaches(id, "dead", 600));
  CHECK(log_figure(site.admin, "letter_bytes") > 0);
  json_of(site.admin.call("DELETE", "subscriptions/" + id), 204);
  CHECK(log_figure(site.admin, "letter_bytes") == 0);
}

}  // namespace
}  // namespace busway::test
