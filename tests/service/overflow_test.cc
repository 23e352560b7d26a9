#include <set>

#include "base/crypto.h"
#include "tests/common/plain_client.h"
#include "tests/service/site.h"

namespace busway::test {
namespace {

const Strings small_stores{"--log-size", "1MiB", "--overflow-factor", "1"};

/// Ten events of 10 KB, which compress by only a quarter.
std::string dense_envelopes(int first, std::string_view type) {
  std::string lines;
  for (int i = first; i < first + 10; ++i) {
    lines += fmt::format(R"({{"ID":"{}","Type":"{}","Payload":"{}"}})", i, type,
                         base64_encode(random_bytes(7500)));
  }
  return lines;
}

json::object paused_on(const char* channel) {
  return {{"name", channel}, {"enabled", false}, {"event_types", json::array{channel}}};
}

Strings distinct_events(const Receiver& receiver) {
  Strings events = receiver.events();
  events.erase(std::ranges::unique(events).begin(), events.end());
  return events;
}

SERVICE_TEST(
    "backlogs outlive the log and a crash in one compressed copy, under their old filter") {
  Site site(mode, small_stores);
  const Receiver paused;
  const Receiver healthy;
  Receiver silent;
  silent.hang();
  const std::string paused_id = site.admin.subscribe(paused, paused_on("a"));
  const std::string silent_id = site.admin.subscribe(silent);
  const std::string healthy_id = site.admin.subscribe(healthy);
  Strings on_a;
  for (int i = 0; i < 600; i += 20) {
    site.admin.publish(envelopes(i, i + 10, "a", 10'000) + envelopes(i + 10, i + 20, "b", 10'000));
    std::ranges::copy(ids_of(i, i + 10), std::back_inserter(on_a));
    if (i == 400) site.admin.patch(paused_id, {{"event_types", json::array{"a", "c"}}});
  }
  site.admin.patch(paused_id, {{"event_types", json::array{"c"}}});
  REQUIRE(site.admin.reaches(healthy_id, "delivered", 600));
  CHECK(site.admin.reaches(paused_id, "backlog", 300));
  const json::value log = site.admin.get("/v1/status").at("log");
  CHECK(number(log.at("first_seq")) > 400);
  CHECK(number(log.at("overflow_bytes")) > 0);
  CHECK(number(log.at("overflow_bytes")) < mebibyte / 4);

  site.crash_and_restart();
  site.admin.patch(paused_id, {{"enabled", true}});
  silent.answer(200);
  for (const std::string& id : {paused_id, silent_id}) {
    REQUIRE(site.admin.reaches(id, "backlog", 0));
    CHECK(site.admin.figure(id, "overflow_bytes") == 0);
  }
  CHECK(paused.events() == on_a);
  CHECK(distinct_events(silent) == ids_of(0, 600));
}

SERVICE_TEST("past its share, only a subscription's own events are refused, and none is lost") {
  const Site site(mode, small_stores);
  const Receiver hog;
  const Receiver modest;
  const std::string hog_id = site.admin.subscribe(hog, paused_on("hog"));
  const std::string modest_id = site.admin.subscribe(modest, paused_on("modest"));
  int accepted = 0;
  http::Response last;
  while ((last = site.admin.call("POST", "/v1/events", dense_envelopes(accepted, "hog"))).status ==
             200 &&
         accepted < 1000)
    accepted += 10;
  check_refused(last, 507, {"hog", hog_id, "when_full", "--overflow-factor"});
  CHECK(site.admin.figure(hog_id, "overflow_bytes") >=
        site.admin.figure(hog_id, "overflow_limit_bytes"));

  site.admin.publish(dense_envelopes(5000, "modest"));
  for (int i = 6000; i < 6300; i += 10) site.admin.publish(dense_envelopes(i, "other"));
  CHECK(site.admin.figure(modest_id, "overflow_bytes") > 0);
  CHECK(site.admin.figure(modest_id, "overflow_limit_bytes") == mebibyte / 4);
  site.admin.publish(dense_envelopes(5010, "modest"));

  for (const std::string& id : {hog_id, modest_id}) site.admin.patch(id, {{"enabled", true}});
  REQUIRE(site.admin.reaches(hog_id, "delivered", accepted));
  REQUIRE(site.admin.reaches(modest_id, "delivered", 20));
  CHECK(hog.events() == ids_of(0, accepted));
  CHECK(modest.events() == ids_of(5000, 5020));
  // This is several times what the overflow can hold, so the space must have been freed.
  for (int i = 10'000; i < 10'400; i += 10) {
    REQUIRE(eventually([&] {
      return site.admin.call("POST", "/v1/events", dense_envelopes(i, "hog")).status == 200;
    }));
  }
}

SERVICE_TEST(
    "with when_full: skip, nothing is refused, and the gaps list exactly what was missed") {
  const Site site(mode, small_stores);
  const Receiver receiver;
  json::object settings = paused_on("a");
  settings["when_full"] = "skip";
  const std::string id = site.admin.subscribe(receiver, settings);
  std::set<std::uint64_t> owed;
  for (int i = 0; i < 400; i += 10) {
    for (const json::value& receipt : site.admin.publish(dense_envelopes(i, "a")))
      owed.insert(number(receipt.at("seq")));
    site.admin.publish(envelope(1000 + i, "b"));
  }
  site.admin.patch(id, {{"enabled", true}});
  REQUIRE(site.admin.reaches(id, "backlog", 0));
  for (const Receiver::Arrival& arrival : receiver.arrivals())
    CHECK(owed.erase(number(json::parse(arrival.body).at("Seq"))) == 1);
  REQUIRE(!owed.empty());
  const json::array gaps = site.admin.items("subscriptions/" + id + "/gaps");
  CHECK(gaps ==
        json::array{json::object{
            {"from_seq", *owed.begin()}, {"to_seq", *owed.rbegin()}, {"events", owed.size()}}});
  CHECK(site.admin.figure(id, "skipped") == owed.size());
  check_mentions(site.admin.run({"webhooks", "gaps", "a"}).output,
                 {std::to_string(*owed.rbegin())});
}

SERVICE_TEST("several full subscriptions do not stop their tenant") {
  const Site site(mode, small_stores);
  const Receiver paused;
  int next = 0;
  const auto post = [&](const char* channel) {
    return site.admin.call("POST", "/v1/events", dense_envelopes(next += 10, channel)).status;
  };
  for (const char* channel : {"a", "b", "c"}) {
    site.admin.subscribe(paused, paused_on(channel));
    int status = 200;
    while (status == 200 && next < 5000) status = post(channel);
    CHECK(status == 507);
    for (int i = 0; i < 15; ++i) REQUIRE(post("healthy") == 200);
  }
}

TEST_CASE("nats: an overflow leaves a small server's last space to others, and returns its own") {
  const rig::NatsServer server({.jetstream_lines = "max_file_store: 200MB"});
  const rig::Deployment service(Mode::nats, {.flags = {"--log-size", "2MiB", "--stream-size",
                                                       "16MiB", "--overflow-factor", "64"},
                                             .nodes = 1,
                                             .nats = server.address()});
  test::PlainClient plain(server.host_and_port());
  const User admin{service};
  const Receiver paused;
  const std::string id = admin.subscribe(paused, paused_on("hog"));
  const auto reserve = [&](const std::string& name, std::uint64_t bytes) {
    try {
      plain.api().create_stream({name, name, "", bytes, 1});
      return true;
    } catch (const Error&) {
      return false;
    }
  };
  // Another user of the server takes all but 12 to 16 MiB of it.
  REQUIRE(reserve("placeholder", 12 * mebibyte));
  for (int i = 0; reserve(fmt::format("ballast{}", i), 4 * mebibyte);) ++i;
  plain.api().delete_stream("placeholder");

  int next = 0;
  const auto post = [&](const char* channel) {
    return admin.call("POST", "/v1/events", dense_envelopes(next += 10, channel));
  };
  http::Response last = post("hog");
  while (last.status == 200 && next < 5000) last = post("hog");
  check_mentions(last.body, {"the subscription", "hog"});
  for (int i = 0; i < 40; ++i) REQUIRE(post("healthy").status == 200);

  REQUIRE_FALSE(reserve("large", 7 * mebibyte));
  admin.call("DELETE", rig::module_path + "/subscriptions/" + id);
  CHECK(eventually([&] { return reserve("large", 7 * mebibyte); }));
}

SERVICE_TEST("denied deliveries fill neither the overflow nor the space for dead letters") {
  const Site site(mode, small_stores);
  const Receiver receiver;
  const std::string running = site.admin.subscribe(receiver);
  const std::string paused = site.admin.subscribe(receiver, paused_on("a"));
  site.admin.post("policies", {{"channel", "a"}, {"role", "viewer"}}, 201);
  for (int i = 0; i < 400; i += 10) site.admin.publish(dense_envelopes(i, "a"));
  REQUIRE(site.admin.reaches(running, "backlog", 0));
  CHECK(site.admin.figure(running, "denied") > 0);
  CHECK(site.admin.figure(paused, "overflow_bytes") == 0);
  CHECK(number(site.admin.get("/v1/status").at("log").at("letter_bytes")) < mebibyte / 16);
  CHECK(receiver.count() == 0);
}

}  // namespace
}  // namespace busway::test
