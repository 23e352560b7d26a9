#include <filesystem>

#include "tests/common/certificates.h"
#include "tests/common/shop_schema.h"
#include "tests/service/site.h"

namespace busway::test {
namespace {

void check_in_browser(Mode mode, const std::string& story,
                      const std::string& script = "console.js") {
  const Site site(mode);
  CHECK(output_of(node(script, {story, site.url(), rig::admin_key})) == "passed\n");
}

SERVICE_TEST("the console offers a key only what its role and tenant allow") {
  check_in_browser(mode, "access");
}

// These stories take long, so only `./dev browsers` runs them on NATS too.

TEST_CASE("single node: the console redrives failed deliveries to a mended receiver") {
  check_in_browser(Mode::single_node, "recover");
}

TEST_CASE("single node: the console shows events as text, through a flood and a lost connection") {
  check_in_browser(Mode::single_node, "watch");
}

TEST_CASE("single node: the console changes only what was edited, counted or clicked") {
  check_in_browser(Mode::single_node, "change", "console-changes.js");
}

TEST_CASE("single node: the console searches the whole log, and shows an event's fate") {
  check_in_browser(Mode::single_node, "history", "console-history.js");
}

TEST_CASE("single node: the console says what is failing, hidden or out of reach") {
  check_in_browser(Mode::single_node, "trouble", "console-trouble.js");
}

TEST_CASE("single node: the console works by keyboard alone, over HTTPS") {
  TestAuthority authority;
  const TestAuthority::Issued issued = authority.issue("console", "IP:127.0.0.1");
  const Site site(Mode::single_node, {"--tls-cert", issued.certificate, "--tls-key", issued.key});
  const std::string url = "https://127.0.0.1:" + std::to_string(site.nodes[0].port);
  CHECK(output_of(node("console-keyboard.js",
                       {"keyboard", url, rig::admin_key, "--ca", authority.certificate(),
                        "--certificate", issued.certificate})) == "passed\n");
}

TEST_CASE("nats: the console releases a group's parked keys, and redrives its dead letters") {
  const Site site(Mode::nats);
  CHECK(output_of(node("console-bus.js", {"bus", site.url(), rig::admin_key,
                                          built("busway_test_member"), site.server->address()})) ==
        "passed\n");
}

TEST_CASE("single node: the console shows a Protocol Buffers payload and a pull subscription") {
  const Site site(Mode::single_node);
  output_of(
      site.admin.run({"schemas", "add", "order", "--message", "shop.Order", "--descriptor-set",
                      site.scratch.write("shop.pb", shop_descriptor_set())}));
  site.admin.publish(Event({.type = "order"}, tea_order()).to_json());
  CHECK(output_of(node("console-changes.js", {"ownEvents", site.url(), rig::admin_key})) ==
        "passed\n");
}

TEST_CASE("single node: the console shows nothing of a tenant or a log that it has left") {
  Site site(Mode::single_node);
  Site restored(Mode::single_node);
  site.admin.publish(envelopes(0, 2, "backed.up"));
  for (Site* each : {&site, &restored}) REQUIRE(each->nodes[0].stop() == 0);
  std::filesystem::remove_all(restored.store());
  std::filesystem::copy(site.store(), restored.store());
  for (Site* each : {&site, &restored}) each->nodes[0].start();
  CHECK(output_of(node("console-sessions.js",
                       {"leave", site.url(), rig::admin_key, restored.url()})) == "passed\n");
}

}  // namespace
}  // namespace busway::test
