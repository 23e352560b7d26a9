#pragma once

#include <string>

#include "jetstream/api.h"

namespace busway::test {

/// A NATS client that is not a bus, for inspecting and changing the server's state.
class PlainClient {
 public:
  explicit PlainClient(const std::string& host_and_port)
      : connection({{host_and_port}}, deadline_after(std::chrono::seconds(30)),
                   [](bool, const std::string&) {}) {}

  jetstream::Api api() { return {connection, {deadline_after(std::chrono::seconds(30))}}; }

  /// The answer to a request, or nothing.
  // NOLINTNEXTLINE(readability-make-member-function-const): it may change the server
  std::string ask(const std::string& subject, std::string_view body = {}) {
    const auto reply = connection.request({subject, body}, std::chrono::seconds(5));
    return reply.message ? std::string(reply.message->data()) : "";
  }

  void store(const jetstream::Outgoing& message) { std::ignore = api().publish(message); }

  jetstream::Connection connection;
};

inline const std::string events_stream = "busway_events";

}  // namespace busway::test
