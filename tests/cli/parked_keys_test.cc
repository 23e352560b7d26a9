#include "tests/cli/program.h"
#include "tests/common/keyed_events.h"

namespace busway::test {

TEST_CASE_FIXTURE(OnServer, "subscribers shows parked keys and retries them or gives up on them") {
  const auto bus = open(server.address(), {.logger = {}});
  BadKeys keys;
  const auto member = bus->subscribe({.name = "ledger", .key = subject_key}, keys.handler());
  CHECK(output_of(call({"subscribers", "parked", "ledger"})) == "No parked keys.\n");
  bus->publish(std::vector{keyed(0, "bad-1"), keyed(1, "bad-1"), keyed(2, "bad-2")});
  REQUIRE(eventually([&] { return json_of({"subscribers"}).at(0).at("parked_events") == 3; }));

  const boost::json::value group = json_of({"status"}).at("subscribers").at(0);
  CHECK(group.at("ordered") == true);
  CHECK(group.at("parked_keys") == 2);
  CHECK(group.at("last_error") == "the account is locked");
  check_mentions(output_of(call({"subscribers"})),
                 {"by key", "PARKED_KEYS", "PARKED_EVENTS", "the account is locked"});
  check_mentions(output_of(call({"subscribers", "parked", "ledger"})),
                 {"NEXT_ATTEMPT", "bad-1  2", "bad-2  1", "the account is locked"});
  const boost::json::value parked = json_of({"subscribers", "parked", "ledger"}).at(0);
  CHECK(parked.at("key") == "bad-1");
  CHECK(parked.at("events") == 2);
  CHECK(parked.at("attempts") == 1);
  CHECK(parked.at("next_attempt").is_string());

  keys.is_repaired = true;
  CHECK(json_of({"subscribers", "dead-letter", "ledger", "bad-2"}).at("events") == 1);
  check_mentions(output_of(call({"subscribers", "retry", "ledger", "bad-1"})), {"2 events"});
  bus->wait_idle();
  CHECK(keys.repaired.entries() == ids_of(0, 2));
  check_mentions(output_of(call({"dlq"})), {"an operator gave up"});
}

TEST_CASE_FIXTURE(OnServer, "the commands for parked keys report a mistyped group or key") {
  create_group("ledger");
  check_fails(call({"subscribers", "parked", "legder"}), 1, {"legder"});
  check_fails(call({"subscribers", "retry", "legder", "k"}), 1, {"legder"});
  check_fails(call({"subscribers", "retry", "ledger", "k"}), 1, {"no parked key", "\"k\""});
  check_fails(call({"subscribers", "dead-letter", "ledger", "k"}), 1, {"no parked key"});
  check_fails(call({"subscribers", "retry", "ledger"}), 2, {"KEY"});
}

TEST_CASE_FIXTURE(OnServer, "sub --order switches the order of a group") {
  output_of(call({"sub", "--name", "n", "--count", "0", "--order", "none"}));
  create_group("n");
  CHECK(json_of({"subscribers"}).at(0).at("ordered") == false);
  output_of(call({"sub", "--name", "n", "--count", "0", "--order", "by-key"}));
  CHECK(json_of({"subscribers"}).at(0).at("ordered") == true);
  check_fails(call({"sub", "--order", "none"}), 2, {"--name"});
  check_fails(call({"sub", "--name", "n", "--order", "random"}), 2, {"--order"});
}

}  // namespace busway::test
