// Commands that are run on a consumer group or a namespace that a program depends on.

#include <busway/busway.h>

#include "tests/cli/program.h"
#include "tests/common/world.h"

namespace busway::test {

TEST_CASE_FIXTURE(OnServer, "sub keeps the channels of a consumer group that exists") {
  create_group("ledger", {"order.*"});
  output_of(call({"pub", "--type", "other.thing"}, "1"));
  output_of(call({"pub", "--type", "order.paid"}, "2"));
  check_mentions(output_of(call({"sub", "--name", "ledger", "--count", "1"})), {"order.paid"});
  CHECK(json_of({"subscribers"}).at(0).at("channels") == boost::json::array{"order.*"});
  check_mentions(call({"sub", "more", "--name", "ledger", "--count", "0"}).errors,
                 {"drop-channel"});
}

TEST_CASE_FIXTURE(OnServer,
                  "sub takes nothing from a running consumer group unless it is told to join") {
  const auto bus = open(server.address());
  Gate gate;
  Record seen;
  auto ledger = bus->subscribe({.name = "ledger", .channels = {"a"}}, gate.before(seen));
  bus->publish(numbered(0, "a"));
  REQUIRE(gate.reached());
  check_fails(call({"sub", "--name", "ledger"}), 1, {"is running", "--join"});
  rig::Process joined(
      busway_command(with_nats({"sub", "--name", "ledger", "--join", "--count", "1"})));
  CHECK(eventually([&] {
    bus->publish(numbered(1, "a"));
    return !joined.running();
  }));
  CHECK(joined.wait() == 0);
  gate.open();
}

TEST_CASE_FIXTURE(OnServer, "sub says when it cannot begin where it was told to") {
  create_group("ledger");
  check_fails(call({"sub", "--name", "ledger", "--from", "1"}), 1, {"exists", "--from"});
  check_fails(call({"sub", "--name", "ledger", "--from", "now", "--count", "0"}), 0, {"no effect"});
}

TEST_CASE_FIXTURE(OnServer, "status shows the history of a namespace, and changes it on request") {
  create_group("ledger");
  check_mentions(output_of(call({"status"})), {"History: 7d"});
  CHECK(json_of({"status", "--history", "36h"}).at("history_ms") == 36 * 3'600'000);
  check_mentions(output_of(call({"status", "--resize", "1GiB"})), {"History: 36h"});
  CHECK(json_of({"status", "--history", "unlimited"}).at("history_ms").is_null());
  check_fails(call({"status", "--history", "7"}), 2, {"--history"});
}

}  // namespace busway::test
