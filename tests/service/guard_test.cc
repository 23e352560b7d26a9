// The classifier is asked about other addresses. Only the tests' own listeners are ever dialled.

#include "service/webhooks/address_guard.h"
#include "tests/common/certificates.h"
#include "tests/service/site.h"

namespace busway::test {
namespace {

using service::AddressGuard;
using service::IpAddress;

std::string by_name(std::string url) { return url.replace(url.find("127.0.0.1"), 9, "localhost"); }

TEST_CASE("the guard checks an address, and any IPv4 address inside it") {
  for (const char* address : {"0.0.0.0",
                              "10.1.2.3",
                              "100.64.0.1",
                              "127.0.0.1",
                              "127.255.255.254",
                              "169.254.169.254",
                              "172.31.255.255",
                              "192.168.0.1",
                              "198.19.0.1",
                              "224.0.0.1",
                              "255.255.255.255",
                              "::",
                              "::1",
                              "::127.0.0.1",
                              "::ffff:127.0.0.1",
                              "::ffff:7f00:1",
                              "::ffff:0:7f00:1",
                              "64:ff9b::7f00:1",
                              "64:ff9b:1::808:808",
                              "2002:7f00:1::",
                              "2001:0:808:808::80ff:fffe",
                              "2001:0:7f00:1::f7f7:f7f7",
                              "2600::5efe:a00:1",
                              "fc00::1",
                              "fd00:ec2::254",
                              "fe80::1",
                              "ff02::1",
                              "2001:db8::1"}) {
    CHECK_MESSAGE(!is_public(IpAddress::parse(address).value()), std::string(address));
  }
  for (const char* address :
       {"8.8.8.8", "100.128.0.1", "172.32.0.1", "::ffff:8.8.8.8", "64:ff9b::808:808",
        "2002:808:808::", "2001:0:808:808::f7f7:f7f7", "2606:4700::1111"}) {
    CHECK_MESSAGE(is_public(IpAddress::parse(address).value()), std::string(address));
  }
}

TEST_CASE("an allowed range admits plain HTTP, and nothing else does") {
  const AddressGuard guard({"10.1.0.0/17", "fd00::/8", "127.0.0.1"});
  const auto admits = [&](const char* address, bool with_tls) {
    return guard.objection_to(*IpAddress::parse(address), with_tls).empty();
  };
  CHECK(admits("10.1.127.255", false));
  CHECK(admits("::ffff:10.1.0.1", false));
  CHECK(admits("fd12::1", true));
  CHECK(admits("8.8.8.8", true));
  CHECK(!admits("8.8.8.8", false));
  CHECK(!admits("10.1.128.0", true));
  CHECK(!admits("127.0.0.2", true));
  CHECK(!AddressGuard({"::/0"}).objection_to(*IpAddress::parse("10.0.0.1"), true).empty());
  for (const char* range : {"10.0.0.0/33", "10.0.0.0/", "localhost", ""})
    check_mentions(refusal_of([&] { AddressGuard({range}); }), {"address range"});
}

TEST_CASE(
    "an endpoint that can never be allowed is refused at once, with the flag that would allow it") {
  const AddressGuard guard({});
  for (const char* url : {"http://127.0.0.1:9000/", "https://localhost/", "https://A.LocalHost./",
                          "https://[::ffff:7f00:1]/", "https://2130706433/", "https://0x7f.1/",
                          "http://example.com/"}) {
    check_mentions(refusal_of([&] { std::ignore = guard.check_endpoint(url); }),
                   {"--allow-endpoint"});
  }
  for (const char* url :
       {"file:///etc/hosts", "example.com", "https://a b/", "https://user:word@example.com/", ""}) {
    check_mentions(refusal_of([&] { std::ignore = guard.check_endpoint(url); }), {"endpoint must"});
  }
  CHECK(guard.check_endpoint("https://Example.com/a?b") == "example.com:443");
}

SERVICE_TEST("the guard checks the address that is dialled, at each connection") {
  Site site(mode, {}, 1);
  const Receiver receiver;
  const std::string id = site.admin.subscribe(receiver, {{"endpoint", by_name(receiver.url())}});
  site.admin.publish(envelope(0));
  REQUIRE(site.admin.reaches(id, "delivered", 1));
  CHECK(receiver.arrivals().at(0).header("Host").starts_with("localhost:"));

  // The name still gives 127.0.0.1 and ::1, and now neither is allowed.
  site.nodes[0].stop();
  site.nodes[0].environment.emplace_back("BUSWAY_ALLOW_ENDPOINT=");
  site.nodes[0].start();
  site.admin.publish(envelope(1));
  check_mentions(text(site.admin.await("dead-letters", 1).at(0).at("last_error")),
                 {"not a public address", "--allow-endpoint"});
  check_mentions(text(site.admin.post("subscriptions/" + id + "/test").at("error")),
                 {"--allow-endpoint"});
  check_refused(site.admin.call("POST", "subscriptions",
                                json::serialize(json::object{{"endpoint", receiver.url()}})),
                400, {"--allow-endpoint 127.0.0.1/32"});
  CHECK(receiver.count() == 1);
}

SERVICE_TEST("an endpoint's certificate must be trusted and name its host") {
  TestAuthority authority;
  TestAuthority stranger;
  const Site site(mode, {"--endpoint-ca", authority.certificate()});
  const auto is_delivered = [&](const TestAuthority::Issued& issued) {
    const Receiver receiver(200, {"127.0.0.1:0", issued.certificate, issued.key});
    const std::string id = site.admin.subscribe(receiver, {{"endpoint", by_name(receiver.url())}});
    const json::value outcome = site.admin.post("subscriptions/" + id + "/test");
    if (outcome.at("delivered") == false)
      check_mentions(text(outcome.at("error")), {"certificate"});
    return receiver.count() == 1;
  };
  CHECK(is_delivered(authority.issue("right", "DNS:localhost")));
  CHECK(!is_delivered(authority.issue("other", "DNS:other.test")));
  CHECK(!is_delivered(stranger.issue("right", "DNS:localhost")));
}

SERVICE_TEST("proxy variables are ignored unless a proxy is configured") {
  Site site(mode, {}, 1);
  const Receiver proxy;
  const Receiver receiver;
  rig::ServiceNode& node = site.nodes[0];
  const std::string proxy_url = proxy.url().substr(0, proxy.url().rfind('/'));
  node.environment.insert(node.environment.end(),
                          {"http_proxy=" + proxy_url, "ALL_PROXY=" + proxy_url, "no_proxy="});
  node.start();
  const std::string test = "subscriptions/" + site.admin.subscribe(receiver) + "/test";
  site.admin.post(test);
  CHECK(proxy.count() == 0);
  node.environment.insert(node.environment.end(), {"BUSWAY_PROXY=" + proxy_url, "no_proxy=*"});
  node.start();
  site.admin.post(test);
  CHECK(proxy.arrivals().at(0).target == receiver.url());
  CHECK(receiver.count() == 1);
}

}  // namespace
}  // namespace busway::test
