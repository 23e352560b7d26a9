// Busway against implementations that are not ours.

#include <busway/busway.h>
#include <busway/cloudevents.h>

#include "tests/cli/program.h"
#include "tests/common/encryption_keys.h"
#include "tests/common/world.h"

namespace busway::test {

TEST_CASE_FIXTURE(OnServer, "npm's nats and protobufjs read frames by the wire-format page") {
  const std::string page = rig::read_file(source_dir + "/docs/wire-format.md");
  check_mentions(page, {rig::read_file(source_dir + "/tests/node/read-frames.js")});
  output_of(call({"pub"}, rig::sample_lines(3000)));
  output_of(node("publish-plain.js", {server.host_and_port()}));
  const Strings lines =
      lines_of(output_of(rig::run({{"sh", "-c", "cd \"$0\" && node tests/node/read-frames.js $1",
                                    source_dir, server.host_and_port()}})));
  Strings expected;
  for (int i = 0; i < 3000; ++i) {
    if (rig::channel_of_sample(i) == 0)
      expected.push_back("e" + std::to_string(i) + " acme " + std::to_string(i * 3));
  }
  for (const std::string id : {"envelope", "structured", "headerless", "binary"}) {
    expected.push_back(id + " default 42");
  }
  CHECK(lines == expected);
}

TEST_CASE_FIXTURE(OnServer,
                  "npm's nats publishes an envelope and CloudEvents to a typed subscriber") {
  const auto bus = open(server.address());
  Record seen;
  const auto subscription =
      bus->subscribe<CostSample>({}, [&](const Event& event, const CostSample& cost) {
        seen.add(std::string(event.id()) + " " + std::string(event.source()) + " " +
                 std::to_string(cost.cost_micro_usd));
      });
  output_of(node("publish-plain.js", {server.host_and_port()}));
  bus->wait_idle();
  CHECK(seen.entries() == Strings{"envelope node 42", "structured /node 42", "headerless /node 42",
                                  "binary /node 42"});
}

TEST_CASE_FIXTURE(OnServer, "Node reads compressed and encrypted frames by the wire-format page") {
  const std::string page = rig::read_file(source_dir + "/docs/wire-format.md");
  check_mentions(page, {rig::read_file(source_dir + "/tests/node/read-encrypted.js")});
  const std::string keys = "BUSWAY_ENCRYPTION_KEYS=" + first_key + ',' + second_key;
  const auto with_keys = [&](const Strings& arguments, std::string_view input = {}) {
    return output_of(rig::run({busway_command(with_nats(arguments)).arguments, {keys}}, input));
  };
  const std::string large = '"' + std::string(2000, 'x') + '"';
  const auto event = [](const std::string& id, const std::string& payload) {
    return R"({"ID":")" + id + R"(","Type":"a","Payload":)" + payload + '}';
  };
  output_of(call({"pub", "--compress"}, event("compressed", large)));
  check_mentions(with_keys({"status", "--encrypt"}), {"Compression: on", "Encrypted with the key"});
  with_keys({"pub"}, event("both", large));
  with_keys({"pub"}, event("encrypted", "1"));
  check_fails(call({"pub"}, event("clear", "1")), 1, {"BUSWAY_ENCRYPTION_KEYS"});
  CHECK(lines_of(output_of(
            rig::run({{"sh", "-c", "cd \"$0\" && node tests/node/read-encrypted.js $1", source_dir,
                       server.host_and_port()},
                      {keys}}))) == Strings{"compressed " + large, "both " + large, "encrypted 1"});
}

TEST_CASE("a credentials file lets a bus in") {
  const rig::Scratch scratch;
  const rig::NatsServer server(
      {.lines = output_of(node("make-credentials.js", {scratch.path("user.creds")}))});
  output_of(busway({"pub", "--nats", server.address(), "--nats-creds", scratch.path("user.creds")},
                   rig::sample_lines(1)));
  check_fails(busway({"pub", "--nats", server.address()}), 1, {"credentials"});
  check_fails(busway({"pub", "--nats", server.address(), "--nats-creds", scratch.path("none")}), 1,
              {"none"});
}

TEST_CASE("npm's cloudevents accepts what we write in every mode") {
  const std::string odd = "line\nend \xEF\xBF\xBF é";
  std::vector<Event> events{
      Event({.type = "plain"}),
      Event({.type = "a b",
             .tenant = "acme",
             .source = "not a URI",
             .subject = odd,
             .category = odd,
             .summary = odd,
             .version = 4'000'000'000,
             .metadata = {{"traceparent", "00-ab"},
                          {"Odd_Key", odd},
                          {"id", "x"},
                          {"schemaurl", "x"},
                          {"datacontentencoding", "x"}}},
            Json{R"({"a":[1,null]})"}),
      Event({.type = "bytes", .source = "1:2#3#4"},
            Bytes{"image/png", std::string_view("\0\1\xFF", 3)}),
      Event({.type = "text", .source = "https://[::1]:8/a?b#c"}, Bytes{"text/plain", "é"}),
      Event({.subject = "untyped"}, Json{"[]"})};
  for (const std::string& line : lines_of(rig::sample_lines(30)))
    events.push_back(Event::from_json(line));
  std::string input;
  const auto add = [&](const cloudevents::HttpMessage& message) {
    boost::json::object headers;
    for (const auto& [name, value] : message.headers) headers[name] = value;
    input += boost::json::serialize(
                 boost::json::object{{"headers", headers}, {"body", base64_encode(message.body)}}) +
             '\n';
  };
  for (const Event& event : events) {
    add(cloudevents::to_http(event, cloudevents::Mode::structured));
    add(cloudevents::to_http(event, cloudevents::Mode::binary));
  }
  add(cloudevents::to_http(events));
  const Strings ids = lines_of(output_of(node("check-cloudevents.js", {}, input)));
  REQUIRE(ids.size() == 3 * events.size());
  for (std::size_t i = 0; i < events.size(); ++i) {
    CHECK(Strings{ids[2 * i], ids[2 * i + 1], ids[2 * events.size() + i]} ==
          Strings(3, std::string(events[i].id())));
  }
}

TEST_CASE("npm's AsyncAPI parser reads our document without errors") {
  const rig::Scratch scratch;
  const std::string document = scratch.write("asyncapi.json", output_of(busway({"asyncapi"})));
  CHECK(output_of(node("check-asyncapi.js", {document}, rig::sample_lines(50))) ==
        "39 channels, 50 events\n");
}

}  // namespace busway::test
