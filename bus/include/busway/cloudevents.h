#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <busway/event.h>

/// CloudEvents 1.0. A round trip from either side loses nothing; docs/cloudevents.md has the
/// mapping. Readers take both dialects, apply every rule of Event, and throw Error.
namespace busway::cloudevents {

enum class Dialect : std::uint8_t {
  standard,
  /// What A3S expects. It is not strictly valid CloudEvents, and keeps only milliseconds.
  a3s,
};

/// The JSON format, on one line.
std::string to_json(const Event& event, Dialect dialect = Dialect::standard);
Event from_json(std::string_view text);

using Headers = std::vector<std::pair<std::string, std::string>>;

struct HttpMessage {
  Headers headers;
  std::string body;
};

enum class Mode : std::uint8_t { binary, structured };

HttpMessage to_http(const Event& event, Mode mode);
/// Batch mode.
HttpMessage to_http(std::span<const Event> events);
/// Any of the three modes, as Content-Type says. One bad event refuses a whole batch.
std::vector<Event> from_http(const Headers& headers, std::string_view body);

/// Binary mode when there are `ce-` headers, and otherwise structured.
Event from_nats(const Headers& headers, std::string_view data);

}  // namespace busway::cloudevents
