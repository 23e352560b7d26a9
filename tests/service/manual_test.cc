// Runs the manual's shell commands, changing only the addresses in them.

#include "tests/cli/manual.h"

#include "tests/service/site.h"

namespace busway::test {
namespace {

std::string with_address(std::string script, std::string_view shown, const std::string& real) {
  for (std::size_t at = 0; (at = script.find(shown, at)) != std::string::npos; at += real.size())
    script.replace(at, shown.size(), real);
  return script;
}

constexpr std::string_view shown_url = "http://127.0.0.1:8080";

TEST_CASE("the manual's four commands lead from nothing to a verified webhook") {
  const std::string sample = samples_in("docs/service.md", "sh").at(0);
  check_mentions(rig::read_file(source_dir + "/README.md"), {sample});
  const rig::Scratch scratch;
  const std::string address = fmt::format("127.0.0.1:{}", rig::free_port());
  const Strings lines = lines_of(with_address(sample, shown_url, "http://" + address));
  REQUIRE(lines.size() == 4);
  const auto in_shell = [&](const std::string& script) {
    return shell_command(script, scratch.path(),
                         {"BUSWAY_LISTEN=" + address, "BUSWAY_SERVER=http://" + address});
  };
  const rig::Process service(in_shell("exec " + lines[0]));
  REQUIRE(eventually([&] { return contains(service.errors(), "listening on"); }));
  rig::Process listener(
      in_shell(lines[1] + "\nexec " + lines[2] + " --listen 127.0.0.1:0 --count 1"));
  REQUIRE(eventually([&] { return contains(listener.errors(), "listening on"); }));
  output_of(rig::run(in_shell(lines[1] + '\n' + lines[3])));
  CHECK(listener.wait() == 0);
  check_mentions(listener.output(), {R"("Seq":1,"Payload":{"order":17})"});
  CHECK(output_of(rig::run(in_shell(lines[1] + "\nbusway webhooks --json"))) == "[]\n");
}

TEST_CASE("the README's curl commands publish an event and stream it back") {
  const Site site(Mode::single_node);
  const Strings lines =
      lines_of(with_address(samples_in("README.md", "sh").at(2), shown_url, site.url()));
  REQUIRE(lines.size() == 5);
  const auto in_shell = [&](const std::string& line) {
    return shell_command("exec " + line, site.scratch.path(),
                         {"auth=Authorization: Bearer " + rig::admin_key});
  };
  check_mentions(output_of(rig::run(in_shell(lines[3]))), {R"("status":"stored")"});
  const rig::Process tail(in_shell(lines[4]));
  CHECK(eventually([&] { return contains(tail.output(), R"("Payload":{"order":17})"); }));
}

TEST_CASE("the manual's commands pull an event") {
  const Site site(Mode::single_node);
  const std::string script =
      with_address(samples_in("docs/pull.md", "sh").at(0), shown_url, site.url());
  check_mentions(output_of(rig::run(shell_command(
                     script, site.scratch.path(),
                     {"BUSWAY_SERVER=" + site.url(), "BUSWAY_KEY=" + rig::admin_key}))),
                 {R"("Payload":{"order":17})"});
}

TEST_CASE("the manual's commands send webhooks, and recover from the receiver's outage") {
  const Site site(Mode::single_node);
  Receiver partner;
  const auto run = [&](const std::string& sample) {
    const std::string script = with_address(with_address(sample, shown_url, site.url()),
                                            "https://partner.example/hooks", partner.url());
    return output_of(
        rig::run(shell_command(script, site.scratch.path(),
                               {"BUSWAY_SERVER=" + site.url(), "BUSWAY_KEY=" + rig::admin_key})));
  };
  const Strings samples = samples_in("docs/webhooks.md", "sh");
  REQUIRE(samples.size() == 3);
  check_mentions(run(samples[0]), {"olvw_", "delivered"});
  partner.answer(503);
  check_mentions(run(samples_in("docs/http-api.md", "sh").at(0)),
                 {R"("status":"stored")", R"("Seq":1)"});
  CHECK(site.admin.await("dead-letters", 1).at(0).at("attempts") == 3);
  partner.answer(200);
  check_mentions(run(samples[1]), {"order-17", "1 dead letter redriven"});
  CHECK(partner.reaches(5));
  run(samples[2]);
  CHECK(partner.reaches(6));
  check_fails(site.admin.run({"webhooks", "replay", "partner", "--from", "99"}), 1, {"nothing"});
  check_fails(site.admin.run({"webhooks", "create", partner.url(), "--name", "partner"}), 1,
              {"already"});
}

TEST_CASE("the manual's commands work on NATS") {
  const rig::NatsServer server;
  const rig::Scratch scratch;
  const Strings environment{"BUSWAY_NATS=" + server.address()};
  check_mentions(output_of(rig::run(shell_command(samples_in("docs/command-line.md", "sh").at(0),
                                                  scratch.path(), environment))),
                 {R"("Payload":{"order":17})", "shipping"});
  const rig::Process service(shell_command(
      samples_in("docs/service.md", "sh").at(1) + "exec busway serve --listen 127.0.0.1:0",
      scratch.path(), environment));
  CHECK(eventually([&] { return contains(service.errors(), "listening on"); }));
}

}  // namespace
}  // namespace busway::test
