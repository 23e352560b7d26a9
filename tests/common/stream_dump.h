#pragma once

#include <boost/json.hpp>

#include <sstream>

#include "base/text.h"
#include "tests/common/checks.h"
#include "tests/common/plain_client.h"
#include "tests/support/nats_server.h"

namespace busway::test {

inline const std::string fixtures = BUSWAY_SOURCE_DIR "/tests/fixtures/";

struct DumpedMessage {
  std::string subject;
  std::string data;
  jetstream::Headers headers{};
};

/// The streams in a `.jsonl` file of tests/fixtures.
struct Dump {
  explicit Dump(const std::string& file) {
    std::istringstream lines(rig::read_file(fixtures + file));
    for (std::string line; std::getline(lines, line);) {
      boost::json::object item = boost::json::parse(line).as_object();
      if (item.contains("stream")) {
        streams.push_back(item["stream"].as_object());
        continue;
      }
      messages.push_back(
          {item["subject"].as_string().c_str(), base64_decode(item["data"].as_string()).value()});
      if (!item.contains("headers")) continue;
      for (const auto& [name, value] : item["headers"].as_object()) {
        messages.back().headers.emplace_back(name, value.as_string());
      }
    }
  }

  /// The first message whose subject has the part.
  std::string& data_of(std::string_view part) {
    for (DumpedMessage& message : messages) {
      if (contains(message.subject, part)) return message.data;
    }
    throw std::runtime_error("the dump has no such subject");
  }

  void load_into(const rig::NatsServer& server) const {
    PlainClient client(server.host_and_port());
    client.api().require_jetstream();
    for (const boost::json::object& stream : streams) {
      const std::string subject =
          "$JS.API.STREAM.CREATE." + std::string(stream.at("name").as_string());
      check_mentions(client.ask(subject, boost::json::serialize(stream)), {R"("created")"});
    }
    for (const auto& [subject, data, headers] : messages) client.store({subject, data, headers});
  }

  std::vector<boost::json::object> streams;
  std::vector<DumpedMessage> messages;
};

}  // namespace busway::test
