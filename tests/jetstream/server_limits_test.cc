// NATS as operators configure it: each setting works, or the error names it.

#include <boost/json.hpp>
#include <fmt/format.h>

#include "base/thread.h"
#include "tests/jetstream/jetstream_world.h"
#include "tests/support/leaf_node.h"

namespace busway::test {
namespace {

std::string account_with(std::string_view settings) {
  return fmt::format(
      "accounts {{ A {{ users: [{{user: a, password: a}}], {} }} }}\nno_auth_user: a", settings);
}

// Publishes, delivers in order, makes a dead letter, redrives it, and counts a backlog.
void check_bus_works(const std::string& address, std::size_t event_bytes = 100, int events = 3000) {
  const auto bus = open(address, {.logger = nullptr, .jetstream = {.events_per_frame = 16}});
  std::ignore = bus->subscribe({.name = "absent", .stop_after = 0}, [](const Event&) {});
  for (int i = 0; i < events; ++i) {
    bus->publish_async(numbered(i, fmt::format("c{}", i % 40), event_bytes));
  }
  bus->flush();
  Record seen;
  bool is_mended = false;
  const auto subscription = bus->subscribe({.name = "n"}, [&](const Event& event) {
    if (event.id() == "0" && !std::exchange(is_mended, true)) throw Reject("not yet");
    seen.add(event.id());
  });
  bus->wait_idle();
  CHECK(bus->redrive() == 1);
  bus->wait_idle();
  CHECK(seen.entries() == joined(ids_of(1, events), {"0"}));
  CHECK(Admin(address).names().at(0).backlog == events);
}

std::string refusal_by(rig::ServerSettings settings) {
  const rig::NatsServer server(std::move(settings));
  return refusal_of([&] {
    const auto bus =
        open(server.address(), {.logger = nullptr, .jetstream = {.connect_timeout = 1s}});
    const auto first = bus->subscribe({.name = "a"}, [](const Event&) {});
    const auto second = bus->subscribe({.name = "b"}, [](const Event&) {});
  });
}

}  // namespace

TEST_CASE("a server older than 2.10.27 is refused at once") {
  for (const char* version : {"2.9.10", "2.10.4", "2.10.26"}) {
    const std::uint16_t port = rig::free_port();
    const rig::Socket listener = rig::Socket::listen(port);
    const std::jthread server = start_thread("test-old-server", [&] {
      listener.accept().write(fmt::format("INFO {{\"version\":\"{}\"}}\r\n", version));
    });
    check_mentions(
        refusal_of([&] { std::ignore = open(fmt::format("nats://127.0.0.1:{}", port)); }),
        {version, "upgrade it to 2.10.27"});
  }
}

TEST_CASE("the bus works within the limits of a server") {
  for (const char* limits :
       {"max_request_batch: 25", "max_ack_pending: 10", "duplicate_window: 5s"}) {
    CAPTURE(limits);
    const rig::NatsServer server({.jetstream_lines = fmt::format("limits {{ {} }}", limits)});
    check_bus_works(server.address());
  }
  const rig::NatsServer server({.lines = "max_pending: 4MB\nmax_control_line: 512"});
  check_bus_works(server.address(), 10'000);
}

TEST_CASE("the bus works within the limits of an account") {
  for (const char* settings :
       {"jetstream: enabled, limits { max_payload: 64KB }",
        "jetstream { max_mem: 0, max_file: 100MB, max_streams: 3, max_consumers: 4, "
        "max_ack_pending: 10, max_bytes_required: true, disk_max_stream_bytes: 20MB }"}) {
    CAPTURE(settings);
    const rig::NatsServer server({.lines = account_with(settings)});
    check_bus_works(server.address(), 1000);
  }
}

TEST_CASE("the error names a limit that is too low for the bus") {
  check_mentions(refusal_by({.lines = account_with("jetstream { max_streams: 2 }")}),
                 {"maximum number of streams"});
  check_mentions(refusal_by({.lines = account_with("jetstream { max_consumers: 1 }")}),
                 {"max_consumers"});
  check_mentions(refusal_by({.lines = "max_subscriptions: 3"}), {"maximum subscriptions"});
  check_mentions(refusal_by({.lines = "max_control_line: 64"}), {"maximum control line"});
}

TEST_CASE_FIXTURE(JetStreamWorld, "a stream without a limit of its own takes a 1,001st group") {
  const auto bus = open();
  boost::json::value config =
      boost::json::parse(plain.ask("$JS.API.STREAM.INFO." + events_stream)).at("config");
  config.at("max_consumers") = -1;
  plain.ask("$JS.API.STREAM.UPDATE." + events_stream, boost::json::serialize(config));
  for (int i = 0; i < 1000; ++i) {
    plain.api().put_consumer(events_stream,
                             {.name = fmt::format("c{}", i), .filters = {"busway.events.x"}});
  }
  bus->publish(numbered(0));
  CHECK(run({.name = "one more"}) == ids_of(0, 1));
}

TEST_CASE("the bus works through a leaf node, with events of the largest size") {
  const rig::HubAndLeaf servers;
  check_mentions(refusal_of([&] { std::ignore = open(servers.leaf.address()); }), {"?domain="});
  check_bus_works(servers.address(), 1'000'000, 5);
  Admin(servers.address()).skip_backlog("absent");
  const auto bus = open(servers.address(), {.logger = nullptr});
  const auto late = bus->subscribe({.start = Time::now()}, [](const Event&) {});
  CHECK_FALSE(servers.link_has_broken());
}

TEST_CASE("a slow link carries each event once, and is not treated as dead") {
  const rig::NatsServer server;
  rig::Proxy proxy(server.port());
  Record log;
  const auto bus = open(fmt::format("nats://127.0.0.1:{}", proxy.port()), {.logger = log.lines()});
  proxy.throttle(500'000);
  Record seen;
  const auto subscription = bus->subscribe({.name = "n"}, seen.ids());
  constexpr int small_events = 300;
  for (int i = 0; i < small_events; ++i) bus->publish_async(numbered(i, "a", 10'000));
  bus->publish_async(numbered(small_events, "a", 1'000'000));
  bus->flush();
  bus->wait_idle();
  CHECK(seen.entries() == ids_of(0, small_events + 1));
  CHECK(proxy.sent().size() < 4'500'000);
  CHECK_FALSE(log.has("lost the connection"));
}

TEST_CASE("a dead letter that is larger than one message is stored whole") {
  JetStreamWorld world({.lines = "max_payload: 64KB"});
  const auto bus = world.open();
  const auto subscription =
      bus->subscribe({.name = "n"}, [](const Event&) { throw Reject(std::string(2000, 'r')); });
  const std::string payload = '"' + std::string(65'400, 'x') + '"';
  world.plain.store({"busway.events.a", R"({"Type":"a","Payload":)" + payload + "}"});
  bus->wait_idle();
  const auto letters = bus->dead_letters();
  REQUIRE(letters.size() == 1);
  CHECK(letters[0].event->payload_json() == payload);
  CHECK(Admin(world.address()).dead_letter_count() == 1);
  CHECK(bus->purge_dead_letters() == 1);
  CHECK(world.plain.api().stream("busway_dead").messages == 0);
}

}  // namespace busway::test
