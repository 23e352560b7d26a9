#include <unistd.h>

#include <csignal>
#include <set>

#include <busway/busway.h>

#include "tests/cli/program.h"
#include "tests/common/plain_client.h"
#include "tests/common/shop_schema.h"

namespace busway::test {

TEST_CASE_FIXTURE(OnServer, "what pub takes comes out of sub complete and in order") {
  const std::string lines = rig::sample_lines(50'000);
  check_mentions(call({"pub"}, lines).errors, {"50000 events stored"});
  CHECK((output_of(call({"sub", "--name", "a", "--count", "50000"})) == lines));
  std::string in_parts;
  for (const char* count : {"1", "20000", "3", "29996"}) {
    in_parts += output_of(call({"sub", "--name", "b", "--count", count}));
  }
  CHECK((in_parts == lines));
  CHECK(output_of(call({"sub", "--from-start", "--count", "2"})) ==
        lines.substr(0, lines.find("{\"ID\":\"e2\"")));
}

TEST_CASE_FIXTURE(OnServer, "after kills of the subscriber and the server a rerun misses nothing") {
  constexpr std::size_t count = 100'000;
  output_of(call({"pub"}, rig::sample_lines(count)));
  std::set<std::string> seen;
  const auto note = [&](const std::string& output) {
    for (const std::string& line : lines_of(output)) seen.insert(line.substr(0, line.find(',')));
  };
  const rig::Command command = busway_command(with_nats({"sub", "--name", "a"}));
  for (const bool kill_server : {false, true}) {
    rig::Process subscriber(command);
    REQUIRE(eventually([&] { return !subscriber.output().empty(); }));
    if (kill_server) server.kill();
    subscriber.kill();
    note(subscriber.output());
  }
  server.start();
  const rig::Process subscriber(command);
  REQUIRE(eventually([&] { return json_of({"subscribers"}).at(0).at("backlog") == 0; }, 1min));
  note(subscriber.output());
  CHECK(seen.size() == count);
}

TEST_CASE_FIXTURE(OnServer, "sub acknowledges only what it has written") {
  const std::string lines = rig::sample_lines(100);
  output_of(call({"pub"}, lines));
  rig::Command command = busway_command(with_nats({"sub", "--name", "a"}));
  command.output_file = "/dev/full";
  check_fails(rig::run(command), 1, {"cannot write"});
  CHECK(output_of(call({"sub", "--name", "a", "--count", "100"})) == lines);
}

TEST_CASE_FIXTURE(OnServer, "pub publishes from an open pipe and sub stops cleanly on a signal") {
  create_group("a", {"order.*"});
  rig::Process subscriber(busway_command(with_nats({"sub", "order.*", "--name", "a"})));
  const rig::Process publisher(
      {{"bash", "-c", R"(exec "$@" < <(echo '{"n": 1}'; while echo; do sleep 0.1; done))", "bash",
        built("busway"), "pub", "--nats", server.address(), "--type", "order.paid", "--tenant",
        "acme", "--source", "shop"}});
  REQUIRE(eventually([&] { return !subscriber.output().empty(); }));
  check_mentions(subscriber.output(), {R"("Type":"order.paid","Tenant":"acme","Source":"shop")",
                                       R"("Payload":{"n":1})"});
  subscriber.signal(SIGTERM);
  CHECK(subscriber.wait() == 0);
  CHECK(subscriber.errors().empty());
  CHECK(json_of({"subscribers"}).at(0).at("backlog") == 0);
  server.kill();
}

TEST_CASE_FIXTURE(OnServer,
                  "a bad event is reported with its file and line and field and the count") {
  const rig::Scratch scratch;
  const std::string good = rig::sample_lines(2);
  const auto publish = [&](const std::string& bad) {
    return call({"pub", scratch.write("good.jsonl", good),
                 scratch.write("bad.jsonl", good + bad + "\n" + good)});
  };
  check_fails(publish(R"({"Type":"a","Payload":{"x":1})"), 1,
              {"bad.jsonl:3", "not valid JSON", "4 events stored"});
  check_fails(publish(R"({"Type":"policy.changed","Payload":{}})"), 1,
              {"bad.jsonl:3", "Payload.PolicyID"});
  check_fails(publish(R"({"Type":"work.mine"})"), 1, {"bad.jsonl:3", "durable"});
  for (const std::size_t bytes : {2'000'000, 40'000'000}) {
    check_fails(publish(R"({"Type":"a","Payload":")" + std::string(bytes, 'x') + "\"}"), 1,
                {"bad.jsonl:3", "1,000 KiB"});
  }
  check_fails(call({"pub", scratch.path("good.jsonl"), scratch.path("missing")}), 1,
              {"missing", "No such file"});
  create_group("a");
  CHECK(json_of({"subscribers"}).at(0).at("backlog") == 20);
}

TEST_CASE("a missing server or JetStream gives one message within seconds") {
  const rig::NatsServer core_only({.jetstream = false});
  const std::string nowhere = "nats://127.0.0.1:" + std::to_string(rig::free_port());
  for (const char* command : {"pub", "sub"}) {
    const Stopwatch stopwatch;
    check_fails(busway({command, "--nats", nowhere}), 1, {"cannot connect", nowhere.substr(7)});
    check_fails(busway({command, "--nats", core_only.address()}), 1, {"no JetStream"});
    CHECK(stopwatch.elapsed() < 20s);
  }
}

TEST_CASE("a usage error exits with 2") {
  const std::string nowhere = "nats://127.0.0.1:" + std::to_string(rig::free_port());
  check_fails(busway({"pub"}), 2, {"--nats"});
  check_fails(busway({"publish"}), 2, {"not a command"});
  check_fails(busway({"sub", "--nats", nowhere, "--count", "-1"}), 2, {"--count"});
  check_fails(busway({"sub", "--nats", nowhere, "--from", "yesterday"}), 2, {"--from"});
  check_fails(busway({"sub", "--nats", nowhere, "a.>.b"}), 2, {"pattern"});
  check_fails(busway({"pub", "--nats", nowhere.substr(7)}), 2, {"nats://"});
  check_fails(busway({"convert", "--to", "xml"}), 2, {"--to"});
  CHECK(busway({}).status == 2);
  check_mentions(output_of(busway({"--version"})), {"busway 0."});
}

TEST_CASE_FIXTURE(OnServer, "the demo shows the same on both bindings and leaves nothing behind") {
  const auto story = [](const std::string& output) {
    return output.substr(output.find('\n'), output.rfind(" in all") - output.find('\n'));
  };
  const std::string in_process = output_of(busway({"demo"}));
  check_mentions(in_process,
                 {"order-1 shipped on attempt 2", "dead letter: order-2", "200000 events, $50.00"});
  check_mentions(in_process, {"killed while it ships order-4", "second run: shipped order-5"});
  CHECK(story(output_of(call({"demo"}))) == story(in_process));
  CHECK_FALSE(contains(PlainClient(server.host_and_port()).ask("$JS.API.STREAM.NAMES"), "_events"));
}

TEST_CASE_FIXTURE(OnServer, "a subscriber behind five million events stays under 128 MiB") {
  const auto bus = open(server.address());
  for (int i = 0; i < 5'000'000; ++i) bus->publish_async({}, rig::sample_cost(i));
  bus->flush();
  create_group("a");
  rig::Command command = busway_command(with_nats({"sub", "--name", "a"}));
  command.output_file = "/dev/null";
  const rig::Process subscriber(command);
  REQUIRE(eventually([&] { return json_of({"subscribers"}).at(0).at("backlog") == 0; }, 4min));
  const std::uint64_t peak = rig::usage_of(subscriber.id()).peak_bytes;
  MESSAGE("peak: ", peak / mebibyte, " MiB");
  CHECK(peak < 128 * mebibyte);
}

TEST_CASE_FIXTURE(OnServer, "an idle bus uses under one percent of a core") {
  for (const std::string& address : {std::string("inproc://"), server.address()}) {
    const auto bus = open(address);
    const auto named = bus->subscribe({.name = "n"}, [](const Event&) {});
    const auto unnamed = bus->subscribe({.workers = 2}, [](const Event&) {});
    bus->publish({.type = "a"}, Json{});
    bus->wait_idle();
    const auto before = rig::usage_of(getpid()).cpu;
    // The length of the measurement, not a wait for something.
    std::this_thread::sleep_for(3s);
    const auto used = rig::usage_of(getpid()).cpu - before;
    MESSAGE("used: ", used / 1us, " us in 3 s");
    CHECK(used < 30ms);
  }
}

TEST_CASE_FIXTURE(OnServer,
                  "sub and dlq show Protocol Buffers payloads as JSON with a descriptor set") {
  const rig::Scratch scratch;
  const std::string file = scratch.write("shop.pb", shop_descriptor_set());
  const auto bus = open(server.address(), {.logger = {}});
  const Event event({.type = "order"}, tea_order());
  bus->publish(event);
  bus->add_dead_letter({.event = event, .subscriber = "n"});
  check_mentions(output_of(call({"sub", "--from-start", "--count", "1", "--descriptor-set", file})),
                 {tea_order_json});
  check_mentions(output_of(call({"dlq", "--json", "--descriptor-set", file})), {tea_order_json});
  check_fails(call({"sub", "--descriptor-set", scratch.write("shop.proto", "syntax")}), 1,
              {"protoc"});
}

}  // namespace busway::test
