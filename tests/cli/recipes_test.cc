// Runs the commands of docs/recipes.md, changing only the addresses in them.

#include "tests/cli/manual.h"
#include "tests/support/sockets.h"

namespace busway::test {
namespace {

/// Runs the first commands after the heading, and returns their output.
std::string follow_recipe(const std::string& heading, const Strings& environment) {
  const std::string page = rig::read_file(source_dir + "/docs/recipes.md");
  const std::size_t start = page.find("```sh\n", page.find("\n## " + heading + '\n')) + 6;
  std::string script = page.substr(start, page.find("```", start) - start);
  const std::string port = std::to_string(rig::free_port());
  for (std::size_t at = 0; (at = script.find(":9000", at)) != std::string::npos;)
    script.replace(++at, 4, port);
  const rig::Scratch scratch;
  std::filesystem::create_directory_symlink(source_dir + "/examples", scratch.path("examples"));
  return output_of(rig::run(shell_command(script, scratch.path(), environment)));
}

std::string on_nats(const std::string& heading) {
  const rig::NatsServer server;
  return follow_recipe(heading, {"BUSWAY_NATS=" + server.address()});
}

std::string on_service(const std::string& heading) {
  const rig::Scratch scratch;
  const std::string address = "127.0.0.1:" + std::to_string(rig::free_port());
  const rig::Process service(
      busway_command({"serve", "--single-node", "--allow-endpoint", "127.0.0.1/32", "--listen",
                      address, "--data", scratch.path("data")}));
  REQUIRE(eventually([&] { return contains(service.errors(), "listening on"); }));
  return follow_recipe(heading, {"BUSWAY_SERVER=http://" + address,
                                 "BUSWAY_KEY=" + rig::read_file(scratch.path("data/admin.key"))});
}

TEST_CASE("recipe: scale out in order") {
  const Strings lines = lines_of(on_nats("Scale out in order"));
  CHECK(lines.size() == 3);
  for (const std::string& line : lines) check_mentions(line, {"total is 7000"});
}

TEST_CASE("recipe: retry one key") {
  check_mentions(on_nats("Retry one key"),
                 {"the account is locked", "paid 100 to ada", "paid 200 to bob"});
}

TEST_CASE("recipe: correct a dead letter") {
  check_mentions(on_nats("Correct a dead letter"), {"must be positive", "paid 300 to eve"});
}

TEST_CASE("recipe: schedule an event") {
  check_mentions(on_nats("Schedule an event"), {R"("ID":"unpaid-18")"});
}

TEST_CASE("recipe: reprocess after a bug") {
  const std::string output = on_nats("Reprocess after a bug");
  check_mentions(output, {"2 events would be", "2 events will be", "reports  waiting"});
  const Strings lines = lines_of(output);
  check_mentions(lines.at(lines.size() - 2), {"sale-2"});
  check_mentions(lines.back(), {"sale-3"});
}

TEST_CASE("recipe: survive restarts without NATS") {
  const Strings lines = lines_of(follow_recipe("Survive restarts without NATS", {}));
  check_mentions(lines.front(), {R"({"order":17})"});
  check_mentions(lines.back(), {R"({"order":18})"});
}

TEST_CASE("recipe: consume from Python") {
  check_mentions(on_service("Consume from Python"), {"invoice.sent {'cents': 2495}"});
}

TEST_CASE("recipe: recover from a receiver's outage") {
  const std::string output = on_service("Recover from a receiver's outage");
  check_mentions(output, {"queued", "connect"});
  check_mentions(lines_of(output).back(), {R"("ID":"order-17")"});
}

TEST_CASE_FIXTURE(OnServer, "find and peek and rewind and a corrected redrive report mistakes") {
  check_fails(call({"find", "1"}), 1, {"namespace"});
  create_group("ledger");
  check_fails(call({"find", "1"}), 1, {"no event"});
  for (const char* flag : {"--id", "--subscriber", "--tenant"})
    check_fails(call({"dlq", "purge", "--yes", flag, ""}), 2, {"empty"});
  check_fails(call({"peek", "legder"}), 1, {"legder"});
  check_fails(call({"subscribers", "rewind", "ledger", "--to", "noon"}), 2, {"--to"});
  check_fails(call({"dlq", "redrive", "--payload", "file"}), 2, {"--id"});
  check_fails(call({"dlq", "redrive", "--id", "1", "--payload", "file"}), 1, {"no dead letter"});
  output_of(call({"pub"}, R"({"ID":"1","Type":"a"})"));
  output_of(call({"sub", "--name", "ledger", "--count", "1"}));
  const rig::Outcome declined = call({"subscribers", "rewind", "ledger", "--to", "oldest"}, "n\n");
  CHECK(declined.status == 1);
  check_mentions(declined.errors, {"1 event again"});
  CHECK(json_of({"find", "1"}).at_pointer("/0/groups/0/state") == "done");
}

}  // namespace
}  // namespace busway::test
