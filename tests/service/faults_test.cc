#include <sys/resource.h>

#include <csignal>
#include <set>

#include "tests/common/plain_client.h"
#include "tests/service/site.h"

namespace busway::test {
namespace {

/// Whether the IDs from 0 to before `end` are all there, perhaps more than once.
bool has_all(const Strings& ids, std::size_t end) {
  return std::set(ids.begin(), ids.end()).size() == end;
}

SERVICE_TEST("kill -9 loses no waiting retry and no backlog") {
  Site site(mode, {"--retry-ladder", "3s"});
  // This status is retried without being taken for an outage.
  Receiver receiver(425);
  const std::string id = site.admin.subscribe(receiver);
  site.admin.publish(envelopes(0, 20));
  REQUIRE(site.admin.reaches(id, "retrying", 20));
  receiver.hang();
  site.admin.publish(envelopes(20, 100));
  REQUIRE(receiver.reaches(21));
  for (rig::ServiceNode& node : site.nodes) node.kill();
  Record delivered;
  receiver.behave([&](const http::Request& request) {
    delivered.add(request.header("X-Olivares-Event"));
    return http::Response{};
  });
  site.nodes.back().start();
  CHECK(eventually([&] { return has_all(delivered.entries(), 100); }));
  receiver.answer(200);
}

SERVICE_TEST("a clean stop finishes the attempts under way, and repeats nothing") {
  Site site(mode, {}, 1);
  Receiver receiver;
  receiver.hang();
  const std::string id = site.admin.subscribe(receiver, {{"max_in_flight", 4}});
  site.admin.publish(envelopes(0, 200));
  REQUIRE(receiver.reaches(4));
  std::jthread releaser([&] {
    if (eventually([&] { return contains(site.log(), "stopping"); })) receiver.answer(200);
  });
  CHECK(site.nodes[0].stop() == 0);
  releaser.join();
  site.nodes[0].start();
  REQUIRE(site.admin.reaches(id, "delivered", 200));
  CHECK(receiver.events() == ids_of(0, 200));
}

TEST_CASE("nats: a long read goes on without a gap when the server loses its consumer") {
  Site site(Mode::nats, {}, 1);
  site.admin.publish(envelopes(0, 8000));
  PlainClient plain(site.server.value().host_and_port());  // NOLINT(*-optional-access)
  const auto names_in = [&](const std::string& subject, const char* list) {
    return json::parse(plain.ask(subject)).at(list).as_array();
  };
  const json::array streams = names_in("$JS.API.STREAM.NAMES", "streams");
  const std::string log = text(*std::ranges::find_if(
      streams, [](const json::value& name) { return contains(text(name), "service_log"); }));
  site.crash_and_restart();
  Strings ids;
  int deleted = 0;
  while (ids.size() < 8000) {
    for (const json::value& event :
         site.admin.items(fmt::format("events?limit=1000&since_seq={}", ids.size() + 1))) {
      ids.push_back(text(event.at("ID")));
    }
    for (const json::value& name : names_in("$JS.API.CONSUMER.NAMES." + log, "consumers")) {
      plain.api().delete_consumer(log, text(name));
      ++deleted;
    }
  }
  CHECK(ids == ids_of(0, 8000));
  CHECK(deleted > 0);
}

TEST_CASE("nats: nodes share the subscriptions, and joining or leaving repeats nothing") {
  Site site(Mode::nats, {}, 1);
  std::deque<Receiver> receivers(24);
  for (const Receiver& receiver : receivers) site.admin.subscribe(receiver);
  std::atomic<int> sent = 0;
  {
    const std::jthread publisher([&, url = site.url()](const std::stop_token& stop) {
      for (http::Client client({url, rig::admin_key}); !stop.stop_requested() && sent < 1500;
           ++sent) {
        json_of(client.send({"POST", "/v1/events", {}, envelope(sent)}));
        std::ignore = receivers[0].reaches(sent + 1);
      }
    });
    rig::ServiceNode second(site.nodes[0].flags);
    CHECK(eventually([&] {
      const std::string metrics =
          http::Client({second.url(), rig::admin_key}).send({"GET", "/metrics"}).body;
      return contains(metrics, "busway_nodes 2\n") &&
             !contains(metrics, "busway_attempts_total 0\n");
    }));
    CHECK(second.stop() == 0);
  }
  for (const Receiver& receiver : receivers) {
    REQUIRE(receiver.reaches(sent));
    CHECK(receiver.events() == ids_of(0, sent));
  }
}

TEST_CASE("nats: a node that was frozen finds its work taken, and loses none") {
  const Site site(Mode::nats);
  std::deque<Receiver> receivers(8);
  for (const Receiver& receiver : receivers) site.admin.subscribe(receiver);
  const auto publish_and_await = [&](int first) {
    json_of(http::Client({site.nodes[0].url(), rig::admin_key})
                .send({"POST", "/v1/events", {}, envelopes(first, first + 10)}));
    for (const Receiver& receiver : receivers)
      REQUIRE(eventually([&] { return has_all(receiver.events(), first + 10); }));
  };
  publish_and_await(0);
  kill(site.nodes[1].id(), SIGSTOP);
  publish_and_await(10);
  kill(site.nodes[1].id(), SIGCONT);
  REQUIRE(eventually([&] {
    return site.admin.get("/v1/status").at("nodes") == 2 &&
           site.admin.get("/v1/status").at("nodes") == 2;
  }));
  publish_and_await(20);
}

// Makes the store refuse writes, or take them again.
void break_store(Site& site, bool broken) {
  if (site.server) {
    broken ? site.server->kill() : site.server->start();
    return;
  }
  const rlimit size{broken ? 4096 : RLIM_INFINITY, RLIM_INFINITY};
  REQUIRE(prlimit(site.nodes[0].id(), RLIMIT_FSIZE, &size, nullptr) == 0);
}

SERVICE_TEST(
    "a store that cannot be written gives 503 and no false 200, and the service recovers") {
  Site site(mode, {"--retry-ladder", "200ms,200ms,200ms,1s,1s,1s,1s,1s,1s,1s,1s"}, 1);
  Receiver receiver;
  receiver.hang();
  site.admin.subscribe(receiver);
  site.admin.publish(envelopes(0, 50));
  REQUIRE(receiver.reaches(1));
  break_store(site, true);
  receiver.answer(500);
  check_refused(site.admin.call("POST", "/v1/events", envelope(50)), 503);
  check_refused(site.admin.call("POST", "policies", R"({"source":"x"})"), 503);
  CHECK(site.admin.call("GET", "/healthz").status == 200);
  CHECK(eventually([&] { return site.admin.call("GET", "/readyz").status == 503; }));
  check_mentions(site.admin.call("GET", "/metrics").body, {"busway_store_up 0"});
  Record delivered;
  receiver.behave([&](const http::Request& request) {
    delivered.add(request.header("X-Olivares-Event"));
    return http::Response{};
  });
  break_store(site, false);
  // A node that is not ready gets no requests, so it must recover without any.
  CHECK(eventually([&] { return site.admin.call("GET", "/readyz").status == 200; }));
  CHECK(eventually(
      [&] { return contains(site.admin.call("GET", "/metrics").body, "busway_store_up 1"); }));
  REQUIRE(eventually(
      [&] { return site.admin.call("POST", "/v1/events", envelope(50)).status == 200; }));
  CHECK(site.admin.logged() == ids_of(0, 51));
  CHECK(eventually([&] { return has_all(delivered.entries(), 51); }));
  receiver.answer(200);
}

TEST_CASE("nats: a node is not ready while its server can read its files and not write them") {
  Site site(Mode::nats, {}, 1);
  rig::NatsServer& server = site.server.value();  // NOLINT(*-optional-access)
  // Each line of its log begins with [PID].
  const pid_t process = std::stoi(server.log().substr(1));
  const rlimit size{1, RLIM_INFINITY};
  REQUIRE(prlimit(process, RLIMIT_FSIZE, &size, nullptr) == 0);
  CHECK(eventually([&] { return site.admin.call("GET", "/readyz").status == 503; }));
  check_mentions(site.admin.call("GET", "/metrics").body, {"busway_store_up 0"});
  server.kill();
  server.start();
  CHECK(eventually([&] { return site.admin.call("GET", "/readyz").status == 200; }));
}

TEST_CASE("nats: a server that comes back empty is set up again") {
  Site site(Mode::nats);
  const User gone = site.new_tenant("acme");
  site.admin.publish(envelopes(0, 10));
  site.server->kill();
  site.server->wipe_store();
  site.server->start();
  for (int node = 0; node < 2; ++node) {
    REQUIRE(eventually([&] {
      return http::Client({site.nodes[node].url(), rig::admin_key})
                 .send({"POST", "/v1/events", {}, envelope(node)})
                 .status == 200;
    }));
  }
  const Receiver receiver;
  REQUIRE(eventually([&] {
    return gone.call("GET", "events").status == 401 && gone.call("GET", "events").status == 401;
  }));
  site.admin.subscribe(receiver);
  site.admin.publish(envelope(2));
  CHECK(receiver.reaches(1));
  CHECK(site.admin.logged() == ids_of(0, 3));
}

SERVICE_TEST("slow and idle clients cannot starve others") {
  const Site site(mode, {"--max-connections", "40"}, 1);
  std::deque<rig::Socket> idlers;
  const std::string upload = "POST /v1/events HTTP/1.1\r\nContent-Length: 33000000\r\n\r\n";
  for (int i = 0; i < 200; ++i) {
    const rig::Socket& socket = idlers.emplace_back(rig::Socket::connect(site.nodes[0].port));
    socket.write(std::array<std::string, 3>{"", "GET /v1/sta", upload}.at(i % 3));
    if (i % 20 == 0) site.admin.publish(envelope(i));
  }
  // These requests take all the memory for bodies, and never finish.
  for (int i = 0; i < 5; ++i)
    idlers.emplace_back(rig::Socket::connect(site.nodes[0].port))
        .write(upload + std::string(30 * mebibyte, ' '));
  site.admin.publish(envelope(-1));
  CHECK(eventually([&] {
    return site.admin.call("POST", "/v1/events", envelopes(1000, 1020, "big", 900'000)).status ==
           200;
  }));
  CHECK(rig::usage_of(site.nodes[0].id()).peak_bytes < memory_allowed);
}

TEST_CASE("single node: requests that are odd or not HTTP get an answer") {
  const Site site(Mode::single_node);
  const auto answer_to = [&](const std::string& request) {
    const rig::Socket socket = rig::Socket::connect(site.nodes[0].port);
    socket.write(request);
    std::string answer;
    for (std::string part; !(part = socket.read()).empty();) answer += part;
    return answer;
  };
  const std::string post =
      "POST /v1/events HTTP/1.1\r\nAuthorization: bearer " + rig::admin_key + "\r\n";
  const std::string event = R"({"Type":"a"})";
  check_mentions(answer_to("nonsense\r\n\r\n"), {"400 Bad Request", "not valid HTTP"});
  check_mentions(answer_to("GET / HTTP/1.1\r\nA: " + std::string(70'000, 'a') + "\r\n\r\n"),
                 {"431"});
  check_mentions(answer_to(post + "Content-Length: 99999999999\r\n\r\n"), {"413"});
  check_mentions(
      answer_to(post + "Transfer-Encoding: chunked\r\n\r\n1;" + std::string(200'000, 'a')),
      {"431"});
  check_mentions(
      answer_to(post + "Expect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\nc\r\n" + event +
                "\r\n0\r\n\r\n" + post + "Connection: close\r\nContent-Length: 12\r\n\r\n" + event),
      {"100 Continue", R"("seq":1)", R"("seq":2)"});
  CHECK(answer_to("HEAD /healthz HTTP/1.0\r\n\r\n").ends_with("\r\n\r\n"));
}

}  // namespace
}  // namespace busway::test
