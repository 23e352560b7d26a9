#include "tests/common/keyed_events.h"
#include "tests/service/site.h"

namespace busway::test {
namespace {

TEST_CASE("nats: the admin key sees the bus's groups and repairs their keys and dead letters") {
  const Site site(Mode::nats, {}, 1);
  const User& admin = site.admin;
  const auto bus = open(site.server->address(), {.logger = {}});
  BadKeys keys;
  const SubscribeOptions options{.name = "ledger", .key = subject_key};
  const std::array members{bus->subscribe(options, keys.handler()),
                           bus->subscribe(options, keys.handler())};
  bus->publish(std::vector{keyed(0, "bad-1"), keyed(1, "bad-2"), keyed(2, "bad-2")});
  REQUIRE(comes_to_park(*bus, "ledger", 3));
  CHECK(eventually([&] {
    const json::value group = admin.items("/v1/bus/groups").at(0);
    return group.at("members") == 2 && group.at("parked_events") == 3;
  }));
  CHECK(admin.items("/v1/bus/parked-keys?group=ledger").at(1).at("events") == 2);
  check_refused(admin.call("GET", "/v1/bus/parked-keys?group=other"), 404);
  check_refused(admin.with_role("owner").call("GET", "/v1/bus/dead-letters"), 403);

  keys.is_repaired = true;
  admin.post("/v1/bus/parked-keys/dead-letter", {{"group", "ledger"}, {"key", "bad-2"}});
  const json::array dead = admin.await("/v1/bus/dead-letters?group=ledger", 2);
  CHECK(dead[0].at("event").at("ID") == "1");
  CHECK(admin.get("/v1/bus/dead-letters?limit=1").at("has_more") == true);
  CHECK(admin.items("/v1/bus/groups").at(0).at("dead_letters") == 2);
  const json::value counted =
      admin.post("/v1/bus/dead-letters/purge", {{"group", "ledger"}, {"dry_run", true}});
  CHECK(counted == json::value{{"count", 2}, {"through", dead[1].at("id")}});
  CHECK(
      admin.post("/v1/bus/dead-letters/purge", {{"group", "ledger"}, {"through", dead[0].at("id")}})
          .at("count") == 1);
  check_refused(admin.call("POST", "/v1/bus/dead-letters/purge"), 400, {"group"});
  admin.post("/v1/bus/dead-letters/redrive", {{"id", dead[1].at("id")}});
  admin.post("/v1/bus/parked-keys/retry", {{"group", "ledger"}, {"key", "bad-1"}});
  REQUIRE(keys.repaired.reaches(2));
  CHECK(keys.repaired.sorted() == Strings{"0", "2"});
}

}  // namespace
}  // namespace busway::test
