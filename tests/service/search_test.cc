#include <ranges>

#include "tests/service/site.h"

namespace busway::test {
namespace {

/// The IDs on every page of a search.
Strings search(const User& user, const std::string& query) {
  Strings ids;
  for (std::string cursor;;) {
    const json::value page = user.get(fmt::format("events?{}&cursor={}", query, cursor));
    for (const json::value& event : page.at("items").as_array())
      ids.push_back(text(event.at("ID")));
    if (!page.at("has_more").as_bool()) return ids;
    cursor = text(page.at("cursor"));
  }
}

Strings reversed(Strings ids) {
  std::ranges::reverse(ids);
  return ids;
}

SERVICE_TEST("the log is searched by ID and channel and subject in both directions") {
  const Site site(mode);
  const User& admin = site.admin;
  std::string lines;
  Strings expected;
  for (int i = 0; i < 1500; ++i) {
    lines += Event({.id = std::to_string(i),
                    .type = i % 2 == 0 ? "a.even" : "a.odd",
                    .subject = "k" + std::to_string(i % 99)})
                 .to_json() +
             '\n';
    if (i % 2 == 0 && i % 99 == 7) expected.push_back(std::to_string(i));
  }
  admin.publish(lines + audit_record("durable & odd"));
  CHECK(search(admin, "id=1234") == Strings{"1234"});
  CHECK(search(admin, "id=1234&before_seq=0") == Strings{"1234"});
  CHECK(search(admin, "id=1234&type=a.odd").empty());
  CHECK(search(admin, "id=123x").empty());
  CHECK(search(admin, "id=durable+%26+odd") == Strings{"durable & odd"});
  CHECK(admin.get("/v1/status").at_pointer("/log/durable_events") == 1);
  for (const std::string limit : {"1", "3", "1000"}) {
    const std::string query = "type=a.even&subject=k7&limit=" + limit;
    CHECK(search(admin, query) == expected);
    CHECK(search(admin, query + "&before_seq=0") == reversed(expected));
  }
  CHECK(search(admin, "since_seq=301&before_seq=1201&limit=400") == reversed(ids_of(300, 1200)));
}

SERVICE_TEST("a page of large events is cut by its size without losing any going backward") {
  const Site site(mode, {}, 1);
  site.admin.publish(envelopes(0, 12, "large", 300'000));
  CHECK(site.admin.items("events?before_seq=0").size() == 4);
  CHECK(search(site.admin, "before_seq=0") == reversed(ids_of(0, 12)));
}

SERVICE_TEST("the log is searched by the time of logging") {
  const Site site(mode);
  const auto next_millisecond = [] {
    const Time start = Time::now().to_chrono<std::chrono::milliseconds>() + 1ms;
    REQUIRE(eventually([&] { return Time::now() > Time(start.to_chrono() + 1ms); }));
    return start.to_string();
  };
  site.admin.publish(envelopes(0, 3));
  const std::string since = next_millisecond();
  site.admin.publish(envelopes(3, 6));
  const std::string until = next_millisecond();
  site.admin.publish(envelopes(6, 9));
  const std::string query = "limit=2&since_time=" + since + "&until_time=" + until;
  CHECK(search(site.admin, query) == ids_of(3, 6));
  CHECK(search(site.admin, query + "&before_seq=0") == reversed(ids_of(3, 6)));
  CHECK(search(site.admin, "since_time=2020-01-01T01:00:00+01:00") == ids_of(0, 9));
  check_refused(site.admin.call("GET", "events?since_time=yesterday"), 400, {"since_time"});
}

TEST_CASE("find and pub take the same tenant from the environment and find takes a source") {
  const Site site(Mode::single_node);
  std::ignore = site.new_tenant("acme");
  const auto run = [&](Strings arguments, std::string_view input = {}) {
    rig::Command command = busway_command(std::move(arguments));
    command.environment = {"BUSWAY_SERVER=" + site.url(), "BUSWAY_KEY=" + rig::admin_key,
                           "BUSWAY_TENANT=acme"};
    return rig::run(command, input);
  };
  output_of(run({"pub"}, R"({"specversion":"1.0","id":"ce-1","source":"/shop","type":"a"})"));
  CHECK(site.admin.logged().empty());
  check_fails(run({"find", "ce-1"}), 1, {"--source"});
  check_mentions(output_of(run({"find", "ce-1", "--source", "/shop"})), {R"("Tenant":"acme")"});
}

SERVICE_TEST("a search finds only what the key may read and says that it may hide some") {
  const Site site(mode);
  const User& admin = site.admin;
  const User viewer = admin.with_role("viewer");
  admin.post("policies", {{"role", "viewer"}, {"channel", "secret.*"}}, 201);
  admin.publish(envelope(1, "secret.plan") + '\n' + envelope(2, "public.news"));
  CHECK(search(viewer, "id=1").empty());
  CHECK(search(viewer, "before_seq=0") == Strings{"2"});
  check_refused(viewer.call("GET", "deliveries?event_id=1"), 404);
  check_refused(viewer.call("GET", "deliveries?event_seq=1"), 404);
  CHECK(viewer.get("events?type=secret.plan").at("unreadable_types").at(0) == "secret.plan");
  CHECK(viewer.get("events?type=*.plan").at("restricted") == true);
  CHECK(!viewer.get("events?type=public.news").as_object().contains("restricted"));
  CHECK(!admin.get("events").as_object().contains("restricted"));
  CHECK(search(site.new_tenant("acme"), "id=2").empty());
  admin.subscribe(Receiver());
  check_fails(viewer.run({"dlq", "redrive"}), 1, {"admin"});
}

}  // namespace
}  // namespace busway::test
