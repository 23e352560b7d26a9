#include <csignal>

#include "tests/common/certificates.h"
#include "tests/service/site.h"

namespace busway::test {
namespace {

bool has_logged(const rig::Process& process, std::string_view part) {
  return eventually([&] { return contains(process.errors(), part); });
}

std::string free_address() { return fmt::format("127.0.0.1:{}", rig::free_port()); }

TEST_CASE("serve reports missing and wrong options") {
  check_fails(busway({"serve"}), 2, {"--single-node", "--nats"});
  check_fails(busway({"serve", "--single-node", "--nats", "nats://127.0.0.1:1"}), 2,
              {"choose one"});
  check_fails(busway({"serve", "--nats", "nats://127.0.0.1:1"}), 2,
              {"BUSWAY_ADMIN_KEY=$(openssl", "BUSWAY_MASTER_KEY"});
  check_fails(busway({"serve", "--single-node", "--retry-ladder", "30s,2"}), 2,
              {"--retry-ladder", "\"2\""});
  check_fails(busway({"serve", "--single-node", "--allow-endpoint", "lan"}), 2, {"address range"});
  check_fails(busway({"tenants"}), 2, {"BUSWAY_KEY"});
  const rig::Scratch scratch;
  check_fails(busway({"serve", "--config", scratch.write("old.toml", "# A comment\rlisen = 1\r")}),
              2, {"lisen"});
  check_fails(
      busway({"schemas", "create", "a", "--json-schema", scratch.write("blank.json", "\n")}), 1,
      {"blank.json is empty"});
}

TEST_CASE("a single node makes its keys, says where, and keeps its folder to itself") {
  const rig::Scratch scratch;
  const std::string address = free_address();
  const Strings serve{"serve",    "--single-node", "--data",           scratch.path("data"),
                      "--listen", address,         "--allow-endpoint", "127.0.0.1/32"};
  const rig::Process service(busway_command(serve));
  REQUIRE(has_logged(service, "listening on"));
  check_mentions(service.errors(),
                 {scratch.path("data/admin.key"), scratch.path("data/master.key")});
  for (const char* file : {"data/admin.key", "data/master.key", "data/busway.db"}) {
    CHECK(std::filesystem::status(scratch.path(file)).permissions() ==
          std::filesystem::perms(0600));
  }
  check_fails(
      busway({"serve", "--single-node", "--data", scratch.path("data"), "--listen", "127.0.0.1:0"}),
      1, {"in use by another node"});
}

TEST_CASE(
    "an option comes from a flag, then a variable, then the file, and TLS and the metrics port "
    "work") {
  TestAuthority authority;
  const auto issued = authority.issue("service", "IP:127.0.0.1");
  const rig::Scratch scratch;
  const std::string api = free_address();
  const std::string metrics = free_address();
  const std::string config = scratch.write(
      "busway.toml",
      fmt::format("\xEF\xBB\xBF# A comment\r\nsingle-node = true\r\ndata = \"{}\"\r\nlisten = "
                  "\"nowhere\"\r\nmetrics_listen = \"nowhere\"\r\n"
                  "tls-cert = \"{}\"\r\ntls-key = \"{}\"\r\nlog-size = \"3MiB\"\r\nretry-ladder = "
                  "[\"1s\", \"2s\"]\r\nadmin-key-file = \"{}\"",
                  scratch.path("data"), issued.certificate, issued.key,
                  scratch.write("key", "\xEF\xBB\xBF" + rig::admin_key + "\r\n")));
  const rig::Process service({{built("busway"), "serve", "--config", config, "--listen", api},
                              {"BUSWAY_LISTEN=nowhere", "BUSWAY_METRICS_LISTEN=" + metrics}});
  REQUIRE_MESSAGE(has_logged(service, "listening on https://" + api), service.errors());
  http::Client client({"https://" + api, rig::admin_key, {}, authority.certificate()});
  json_of(client.send({"POST", "/v1/events", {}, envelopes(0, 2, "big", 500'000)}));
  http::Client probes({"http://" + metrics, ""});
  check_mentions(probes.send({"GET", "/metrics"}).body,
                 {"# TYPE busway_intake_events_total counter",
                  "busway_intake_events_total{status=\"stored\"} 2\n",
                  "busway_log_limit_bytes{tenant=\"default\"} 3145728\n"});
  CHECK(probes.send({"GET", "/readyz"}).status == 200);
  CHECK(probes.send({"GET", "/v1/status"}).status == 404);
  check_fails(rig::run({{built("busway"), "status", "--server", "https://" + api},
                        {"BUSWAY_KEY=" + rig::admin_key}}),
              1, {"certificate"});
  check_fails(busway({"serve", "--config", scratch.write("bad.toml", "lisen = 1")}), 2,
              {"bad.toml", "lisen"});
}

SERVICE_TEST("pub and sub move events through a service unchanged") {
  const Site site(mode);
  const std::string lines = rig::sample_lines(3000);
  check_mentions(site.admin.run({"pub"}, lines).errors, {"tenant \"acme\"", "0 events stored"});
  const User acme = site.new_tenant("acme");
  CHECK(site.admin.run({"pub"}, lines).errors == "3000 events stored\n");
  CHECK(acme.run({"pub"}, lines).errors == "3000 events stored, 3000 of them before\n");
  const std::string followed = output_of(acme.run({"sub", "--from-start", "--count", "3000"}));
  CHECK(output_of(busway({"convert", "--to", "envelope"}, followed)) == lines);

  const std::string timeless = R"({"ID":"t","Type":"a"})";
  for (int i = 0; i < 2; ++i) output_of(acme.run({"pub", "--source", "s"}, timeless));
  check_fails(acme.run({"pub"}, '\n' + timeless), 1,
              {"standard input:2", "another event has the ID"});
  output_of(acme.run({"schemas", "create", "strict", "--required", "a,b"}));
  check_fails(acme.run({"pub", "--type", "strict"}, "{\"a\":1,\"b\":2}\n\n{\"a\":1}\n"), 1,
              {"standard input:3", "Payload.b", "1 event stored"});
  check_fails(acme.run({"pub"}, envelope(1) + "\n{\"Type\":1}"), 1,
              {"standard input:2", "Type", "1 event stored"});
  acme.post("schemas", {{"type", "ledger"}, {"durable", true}}, 201);
  for (const std::string type : {"ledger", "work.new"}) {
    check_fails(acme.run({"pub"}, R"({"Time":"2026-01-01T00:00:00Z","Type":")" + type + "\"}"), 1,
                {"standard input:1", "ID is required"});
  }
}

SERVICE_TEST("the commands manage tenants, keys, webhooks and dead letters") {
  const Site site(mode);
  Receiver receiver(400);
  output_of(site.admin.run({"tenants", "create", "acme"}));
  const User acme{
      site,
      lines_of(output_of(site.admin.run({"keys", "create", "--tenant", "acme", "--role", "admin"})))
          .at(0)};
  const std::string headers = site.scratch.write("headers", "\xEF\xBB\xBFX-Token: a:b\r\n\r\n");
  CHECK(output_of(acme.run({"webhooks", "create", receiver.url(), "--name", "shop", "--type",
                            "test.*", "--headers", headers}))
            .starts_with("olvw_"));
  check_fails(acme.run({"webhooks", "test", "shop"}), 1, {"answered 400"});
  CHECK(receiver.arrivals().at(0).header("X-Token") == "a:b");
  acme.publish(envelopes(0, 5));
  const json::array dead = acme.await("dead-letters", 5);
  check_mentions(output_of(acme.run({"dlq"})), {text(dead[0].at("id")), "answered 400"});
  check_mentions(output_of(site.admin.run({"status"})), {"acme", "shop", "BACKLOG"});
  check_mentions(acme.run({"dlq", "purge", "--limit", "2"}, "n\n").errors,
                 {"Discard 2 dead letters", "nothing was changed"});
  CHECK(output_of(acme.run({"dlq", "purge", "--id", text(dead[0].at("id")), "--yes"})) ==
        "1 dead letter purged\n");

  receiver.answer(200);
  output_of(acme.run({"webhooks", "pause", "shop"}));
  CHECK(output_of(acme.run({"dlq", "redrive", "--subscription", "shop", "--json"})) ==
        "{\"redriven\":4}\n");
  CHECK(lines_of(output_of(acme.run({"webhooks", "deliveries", "shop", "--status", "queued"})))
            .size() == 5);
  output_of(acme.run({"webhooks", "replay", "shop", "--from", "1", "--to", "1"}));
  output_of(acme.run({"webhooks", "resume", "shop"}));
  CHECK(receiver.reaches(11));
  check_mentions(acme.run({"webhooks", "delete", "shop"}, "y\n").errors, {"Delete \"shop\""});
  check_fails(acme.run({"webhooks", "show", "shop"}), 1, {"no subscription"});
  check_mentions(site.admin.run({"tenants", "delete", "acme"}, "y\n").errors, {"with 5 events"});
  CHECK(!contains(output_of(site.admin.run({"tenants"})), "acme"));
}

TEST_CASE("listen prints only what is signed with its secret") {
  const Site site(Mode::single_node);
  const std::string address = free_address();
  rig::Process listener(
      {{built("busway"), "listen", "--listen", address}, {"BUSWAY_WEBHOOK_SECRET=" + secret}});
  REQUIRE(has_logged(listener, "listening on"));
  for (const std::string& key : {secret, std::string("another")}) {
    const json::value created =
        site.admin.post("subscriptions", {{"endpoint", "http://" + address}, {"secret", key}}, 201);
    CHECK(site.admin.post("subscriptions/" + text(created.at("id")) + "/test").at("last_status") ==
          (key == secret ? 204 : 401));
  }
  listener.signal(SIGTERM);
  CHECK(listener.wait() == 0);
  CHECK(lines_of(listener.output()).size() == 1);
  check_mentions(listener.errors(), {"does not match"});
}

}  // namespace
}  // namespace busway::test
