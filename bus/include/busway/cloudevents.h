#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <busway/event.h>

/// Converts events to and from CloudEvents 1.0. A round trip in either direction loses nothing;
/// docs/cloudevents.md describes the mapping. The readers accept both dialects, apply every rule of
/// Event, and throw Error.
namespace busway::cloudevents {

enum class Dialect : std::uint8_t {
  standard,
  /// The variant that A3S expects. It is not strictly valid CloudEvents, and keeps
  /// times only to the millisecond.
  a3s,
};

/// Writes the CloudEvents JSON format, on one line.
std::string to_json(const Event& event, Dialect dialect = Dialect::standard);
Event from_json(std::string_view text);

using Headers = std::vector<std::pair<std::string, std::string>>;

struct HttpMessage {
  Headers headers;
  std::string body;
};

enum class Mode : std::uint8_t { binary, structured };

HttpMessage to_http(const Event& event, Mode mode);
/// Writes the events in batch mode.
HttpMessage to_http(std::span<const Event> events);
/// Reads binary, structured or batch mode, depending on Content-Type. If one event is bad, the
/// whole batch is refused.
std::vector<Event> from_http(const Headers& headers, std::string_view body);

/// Reads binary mode if there are `ce-` headers, and structured mode otherwise.
Event from_nats(const Headers& headers, std::string_view data);

}  // namespace busway::cloudevents
