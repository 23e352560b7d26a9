// Each limit at its edge and far past it. intake_test.cc has the refusals' messages.

#include "tests/service/site.h"

namespace busway::test {
namespace {

void check_is_small_and_well(const Site& site) {
  CHECK(site.admin.publish(envelope(-1)).size() == 1);
  CHECK(rig::usage_of(site.nodes[0].id()).peak_bytes < memory_allowed);
}

std::string nested_event(std::size_t depth) {
  return R"({"Type":"a","Payload":)" + std::string(depth, '[') + std::string(depth, ']') + '}';
}

const std::string chunked_post = "POST /v1/events HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n";

}  // namespace

SERVICE_TEST("a request may have 32 MiB and 200,000 events at once") {
  const Site site(mode, {}, 1);
  std::string body = envelopes(0, 200'000, "a", 60);
  REQUIRE(body.size() < http::max_body_bytes);
  body.resize(http::max_body_bytes, ' ');
  const http::Response response = site.admin.call("POST", "/v1/events", body);
  REQUIRE(response.status == 200);
  CHECK(response.body.ends_with(R"({"id":"199999","seq":200000,"status":"stored"}]})"));
  check_is_small_and_well(site);
}

SERVICE_TEST("small events that repeat the ID of a large one take little memory") {
  const Site site(mode, {}, 1);
  site.admin.publish(envelope(0, "a", 900'000));
  std::string repeats;
  for (int i = 0; i < 300; ++i) repeats += envelope(0, "a") + '\n';
  check_refused(site.admin.call("POST", "/v1/events", repeats), 409);
  check_is_small_and_well(site);
}

TEST_CASE("single node: events that are far too large, deep or many are refused in little memory") {
  const Site site(Mode::single_node);
  const auto post = [&](const std::string& body) {
    return site.admin.call("POST", "/v1/events", body);
  };
  CHECK(post(nested_event(max_json_depth)).status == 200);
  check_refused(post(nested_event(max_json_depth + 1)), 400, {"128"});
  check_refused(post(nested_event(1'000'000)), 400, {"128"});
  check_refused(post(envelope(0, "a", 31 * mebibyte)), 400, {"1,000 KiB"});
  std::string many;
  for (int i = 0; i < 2'500'000; ++i) many += "{\"Type\":\"a\"}\n";
  check_refused(post(many), 413, {"200000"});
  CHECK(number(site.admin.get("/v1/status").at("log").at("last_seq")) == 1);
  check_is_small_and_well(site);
}

TEST_CASE("single node: a chunked body is refused at the limit, however long it goes on") {
  const Site site(Mode::single_node);
  const rig::Socket socket = rig::Socket::connect(site.nodes[0].port);
  socket.write(chunked_post);
  const std::string chunk = fmt::format("{:x}\r\n{}\r\n", mebibyte, std::string(mebibyte, ' '));
  for (int i = 0; i < 40; ++i) socket.write(chunk);
  check_mentions(socket.read(), {"413"});
  for (int i = 0; i < 300 && socket.write(chunk);) ++i;
  check_is_small_and_well(site);
}

TEST_CASE("single node: a trailer past the limit on headers is refused") {
  const Site site(Mode::single_node);
  const rig::Socket socket = rig::Socket::connect(site.nodes[0].port);
  socket.write(chunked_post + "0\r\nA: " + std::string(70'000, 'a') + "\r\n\r\n");
  check_mentions(socket.read(), {"431"});
  check_is_small_and_well(site);
}

TEST_CASE("single node: connections up to the limit stay, and one more ends the longest idle") {
  const Site site(Mode::single_node, {"--max-connections", "50"});
  const auto is_served = [](const rig::Socket& socket) {
    socket.write("HEAD /healthz HTTP/1.1\r\n\r\n");
    return contains(socket.read(), "200 OK");
  };
  std::deque<rig::Socket> sockets;
  const auto add = [&] {
    return is_served(sockets.emplace_back(rig::Socket::connect(site.nodes[0].port)));
  };
  for (int i = 0; i < 50; ++i) REQUIRE(add());
  CHECK(std::ranges::all_of(sockets, is_served));
  CHECK(add());
  CHECK(!is_served(sockets[0]));
  CHECK(is_served(sockets[1]));
}

}  // namespace busway::test
