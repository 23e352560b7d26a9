#include <busway/busway.h>

#include "tests/cli/program.h"

namespace busway::test {

TEST_CASE_FIXTURE(OnServer, "status shows streams and backlogs and warns and resizes") {
  output_of(call({"sub", "--name", "slow\xC3\xA9", "--count", "0", "--stream-size", "1MiB"}));
  const rig::Outcome full = call({"pub", "--timeout", "1"}, rig::sample_lines(10'000));
  CHECK(full.status == 1);
  check_mentions(full.errors, {"is full", "slow", "events stored"});
  const rig::Outcome status = call({"status"});
  check_mentions(status.output, {"busway_events", "1.0 MiB", "slow\xC3\xA9", "0 dead letters"});
  check_mentions(status.errors, {"warning", "is behind"});
  const std::string backlog =
      boost::json::serialize(json_of({"status"}).at("subscribers").at(0).at("backlog"));
  check_mentions(full.errors, {"; " + backlog + " events stored"});
  CHECK(json_of({"status", "--resize", "16MiB"}).at("streams").at(0).at("max_bytes") ==
        16 * mebibyte);
  output_of(call({"pub"}, rig::sample_lines(10'000)));
}

TEST_CASE_FIXTURE(OnServer, "a flag wins over its variable in every command") {
  create_group("n");
  const auto elsewhere = [&](Strings arguments) {
    arguments.insert(arguments.end(), {"--nats", server.address("other")});
    rig::Command command = busway_command(std::move(arguments));
    command.environment = {"BUSWAY_NATS=" + server.address(), "BUSWAY_RETRY_LADDER=never"};
    return rig::run(command, "1");
  };
  check_fails(elsewhere({"subscribers", "delete", "n", "--yes"}), 1, {"no subscriber"});
  output_of(elsewhere({"pub", "--type", "a"}));
  check_mentions(output_of(elsewhere({"status"})), {"other_events"});
  CHECK(json_of({"subscribers"}).at(0).at("backlog") == 0);
}

TEST_CASE_FIXTURE(OnServer,
                  "a mistyped namespace is not created and a mistyped group is reported") {
  check_mentions(output_of(call({"status"})), {"No bus has opened"});
  check_mentions(call({"dlq"}).errors, {"no bus has opened"});
  CHECK(json_of({"subscribers"}).as_array().empty());
  CHECK(json_of({"status"}).at("streams").as_array().empty());
  create_group("billing");
  check_mentions(output_of(call({"dlq", "--subscriber", "billing"})), {"No dead letters"});
  check_fails(call({"dlq", "redrive", "--subscriber", "biling"}), 1, {"no subscriber"});
  check_fails(call({"dlq", "redrive", "billing"}), 2, {"\"billing\" is not expected"});
}

TEST_CASE("an error written to a closed pipe ends with a status and not a crash") {
  const rig::Outcome outcome = rig::run(
      {{"bash", "-c", R"(exec 3> >(true); wait $!; "$0" catalog >&3 2>&3)", built("busway")}});
  CHECK(outcome.status == 1);
}

TEST_CASE_FIXTURE(OnServer, "a command that discards events says how many and asks first") {
  create_group("n", {"a", "b"});
  output_of(call({"pub", "--type", "a"}, "1 2 3"));
  output_of(call({"pub", "--type", "b"}, "1 2"));
  for (const char* answer : {"", "n\n"}) {
    const rig::Outcome declined = call({"subscribers", "skip", "n"}, answer);
    CHECK(declined.status == 1);
    check_mentions(declined.errors, {"5 events", "[y/N]", "nothing was changed"});
  }
  check_mentions(output_of(call({"subscribers", "drop-channel", "n", "b"}, "y\n")),
                 {"2 events discarded"});
  check_mentions(output_of(call({"subscribers", "list"})), {"n  ", " 3  ", " a\n"});
  CHECK(json_of({"subscribers", "skip", "n", "--yes"}).at("discarded") == 3);
  CHECK(json_of({"subscribers", "delete", "n", "--yes"}).at("discarded") == 0);
  check_fails(call({"subscribers", "delete", "n"}), 1, {"no subscriber named \"n\""});
  CHECK(json_of({"subscribers"}).as_array().empty());
}

TEST_CASE_FIXTURE(OnServer, "dlq lists and redrives and purges") {
  check_mentions(output_of(call({"dlq"})), {"No dead letters"});
  {
    const auto bus = open(server.address(), {.logger = {}});
    const auto subscription =
        bus->subscribe({.name = "n"}, [](const Event&) { throw Reject("red \x1B[31m"); });
    for (int i = 0; i < 40; ++i)
      bus->publish({.id = std::to_string(i), .type = "a"}, Json{R"("private")"});
  }
  const std::string table = output_of(call({"dlq", "list"}));
  CHECK(lines_of(table).size() == 41);
  CHECK(!contains(table, "\x1B"));
  CHECK(!contains(table, "private"));
  const boost::json::value dead = json_of({"dlq", "list", "--subscriber", "n", "--limit", "35"});
  CHECK(dead.as_array().size() == 35);
  CHECK(dead.at(2).at("event").at("Payload") == "private");

  check_fails(call({"dlq", "purge", "--tenant", "acme", "--yes"}), 2, {"need --server"});
  CHECK(json_of({"dlq", "redrive", "--id", "3"}).at("redriven") == 1);
  check_mentions(output_of(call({"sub", "--name", "n", "--count", "1"})), {R"("ID":"2")"});
  check_fails(call({"dlq", "redrive", "--id", "3"}), 1, {"no dead letter 3"});
  check_mentions(call({"dlq", "purge"}).errors, {"39 dead letters", "nothing was changed"});
  check_mentions(output_of(call({"dlq", "purge"}, "yes\n")), {"39 dead letters purged"});
}

}  // namespace busway::test
