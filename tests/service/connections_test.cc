// The limits on connections: their total memory, and the number of event streams.

#include <future>

#include "tests/service/site.h"

namespace busway::test {
namespace {

// The peak of resident memory is what a container's limit is applied to.
void check_fits_in_512_mebibytes(const Site& site) {
  CHECK(rig::usage_of(site.nodes[0].id()).peak_bytes < 2 * memory_allowed);
}

/// Sends a GET, and reads nothing.
rig::Socket ask(const User& user, const std::string& path) {
  rig::Socket socket = rig::Socket::connect(user.service.nodes[0].port);
  socket.write(
      fmt::format("GET {} HTTP/1.1\r\nConnection: close\r\nAuthorization: Bearer "
                  "{}\r\nX-Olivares-Tenant: {}\r\n\r\n",
                  path, user.key, user.tenant));
  return socket;
}

const std::string whole_stream = "/v1/events/stream?since_seq=1";

std::deque<rig::Socket> stall_readers(const User& user) {
  std::deque<rig::Socket> sockets;
  for (int i = 0; i < 600; ++i)
    sockets.push_back(ask(user, i % 2 == 0 ? whole_stream : module_path + "/events"));
  return sockets;
}

/// Reads until the text has come. False when the connection ends first.
bool receives(const rig::Socket& socket, std::string_view wanted) {
  std::string text;
  for (std::string part; !contains(text, wanted); text += part) {
    part = socket.read();
    if (part.empty()) return false;
  }
  return true;
}

TEST_CASE("single node: readers that stall take bounded memory, and cost only their own key") {
  const Site site(Mode::single_node);
  site.admin.publish(envelopes(0, 20, "test.event", 900'000));
  const User careless = site.admin.with_role("viewer");
  const User slow = site.admin.with_role("viewer");
  const rig::Socket slow_reader = ask(slow, whole_stream);
  REQUIRE(receives(slow_reader, "id: 1\n"));

  const std::deque<rig::Socket> stalled = stall_readers(careless);
  CHECK(site.admin.logged() == ids_of(0, 20));
  CHECK(site.admin.publish(envelope(20)).size() == 1);
  CHECK(receives(slow_reader, "id: 21\n"));
  check_fits_in_512_mebibytes(site);
}

TEST_CASE("single node: many requests of 200,000 events fit in memory beside stalled readers") {
  const Site site(Mode::single_node);
  const User careless = site.new_tenant("acme");
  careless.publish(envelopes(0, 10, "test.event", 900'000));
  const std::deque<rig::Socket> stalled = stall_readers(careless);
  std::string body;
  for (int i = 0; i < 200'000; ++i) body += "{\"Type\":\"a\"}\n";
  // Without a limit, five would take more than the 512 MiB. They are stored one after another, so
  // the last waits long on a slow disk.
  std::vector<std::future<int>> statuses(5);
  const auto post = [&] {
    return http::Client({.url = site.url(), .key = rig::admin_key, .timeout = 280s})
        .send({"POST", "/v1/events", {}, body})
        .status;
  };
  for (std::future<int>& status : statuses) status = std::async(std::launch::async, post);
  for (std::future<int>& status : statuses) CHECK(status.get() == 200);
  check_fits_in_512_mebibytes(site);
}

TEST_CASE("single node: unfinished requests with many headers take bounded memory") {
  const Site site(Mode::single_node);
  std::string head = "POST /v1/events HTTP/1.1\r\nContent-Length: 100\r\n";
  for (int i = 0; i < 15'000; ++i) head += "a:\r\n";
  std::deque<rig::Socket> stalled;
  for (int i = 0; i < 600; ++i)
    stalled.emplace_back(rig::Socket::connect(site.nodes[0].port)).write(head + "\r\n");
  CHECK(site.admin.publish(envelope(0)).size() == 1);
  check_fits_in_512_mebibytes(site);
}

TEST_CASE("single node: one key cannot keep all the slots for event streams") {
  const Site site(Mode::single_node, {"--max-connections", "8"});
  const User greedy = site.admin.with_role("viewer");
  std::deque<rig::Socket> streams;
  const auto opens = [&](const User& user) {
    return receives(streams.emplace_back(ask(user, "/v1/events/stream")), "id: 0\n");
  };
  for (int i = 0; i < 4; ++i) REQUIRE(opens(greedy));
  CHECK(!opens(greedy));
  CHECK(opens(site.admin));
  CHECK(streams.front().read().empty());
  CHECK(opens(site.admin));
  CHECK(!opens(site.admin));
}

SERVICE_TEST("a quiet stream closes when its key is revoked or its tenant is deleted") {
  const Site site(mode, {}, 1);
  const json::value key = site.admin.post("/v1/keys", {{"role", "viewer"}}, 201);
  std::deque<rig::Socket> streams;
  for (const User& user : {User{site, text(key.at("key"))}, site.new_tenant("gone"),
                           site.new_tenant("again"), User{site, rig::admin_key, "again"}}) {
    REQUIRE(receives(streams.emplace_back(ask(user, "/v1/events/stream")), "id: 0\n"));
  }
  json_of(site.admin.call("DELETE", "/v1/keys/" + text(key.at("id"))), 204);
  json_of(site.admin.call("DELETE", "/v1/tenants/gone"), 204);
  json_of(site.admin.call("DELETE", "/v1/tenants/again"), 204);
  site.new_tenant("again").publish(envelope(0));
  for (const rig::Socket& stream : streams) CHECK(stream.read().empty());
}

TEST_CASE("single node: the CloudEvents webhook handshake is answered without a key") {
  const Site site(Mode::single_node);
  const rig::Socket socket = rig::Socket::connect(site.nodes[0].port);
  socket.write("OPTIONS /v1/events HTTP/1.1\r\nWebHook-Request-Origin: sender.example\r\n\r\n");
  check_mentions(socket.read(), {"200 OK", "Allow: POST", "WebHook-Allowed-Origin: *\r\n",
                                 "WebHook-Allowed-Rate: *\r\n"});
}

TEST_CASE("single node: an address without a host takes IPv4 and IPv6, or IPv4 where that is all") {
  const Strings isolated{"unshare", "--map-root-user", "--net", "sh", "-ec"};
  const auto run = [&](const std::string& script) {
    rig::Command command{isolated};
    command.arguments.push_back("ip link set lo up\n" + script);
    return rig::run(command);
  };
  if (run("ip -6 address show lo | grep ::1").status != 0) {
    MESSAGE("SKIPPED: this user cannot make a network namespace with IPv6");
    return;
  }
  const rig::Scratch scratch;
  const std::string serve = fmt::format(
      "{} serve --single-node --data {} --listen :8080 & trap 'kill $!; wait' EXIT\n"
      "get() {{ curl -gfs --noproxy '*' --retry 20 --retry-delay 1 --retry-connrefused "
      "\"http://$1:8080/healthz\"; }}\n",
      built("busway"), scratch.path());
  output_of(run(serve + "get 127.0.0.1; get '[::1]'"));
  output_of(run("echo 1 >/proc/sys/net/ipv6/conf/all/disable_ipv6\n" + serve + "get 127.0.0.1"));
}

}  // namespace
}  // namespace busway::test
