#include <busway/cloudevents.h>

#include "base/fail.h"
#include "base/text.h"
#include "bus/cloudevents/codec.h"
#include "bus/encoding/encode.h"
#include "bus/event/json_stream.h"

namespace busway::cloudevents {
namespace {

std::vector<Event> read_batch(std::string_view body) {
  if (!trim(body).starts_with('[')) refuse("a batch of CloudEvents must be a JSON array");
  std::vector<Event> events;
  JsonStream stream(body, [](std::string_view text) { return read_structured(text); });
  try {
    while (const auto event = stream.next()) events.push_back(*event);
  } catch (const Error& error) {
    fail(error.code(), "event {} of the batch: {}", events.size() + 1, error.what());
  }
  return events;
}

}  // namespace

std::string to_json(const Event& event, Dialect dialect) {
  std::string text;
  append_structured(text, event, dialect);
  return text;
}

Event from_json(std::string_view text) { return owned_copy(read_structured(text)); }

HttpMessage to_http(const Event& event, Mode mode) {
  if (mode == Mode::binary) return write_binary(event);
  return {{{"content-type", "application/cloudevents+json"}}, to_json(event)};
}

HttpMessage to_http(std::span<const Event> events) {
  std::string body = "[";
  for (const Event& event : events) {
    if (body.size() > 1) body += ',';
    append_structured(body, event, Dialect::standard);
  }
  return {{{"content-type", "application/cloudevents-batch+json"}}, body + ']'};
}

std::vector<Event> from_http(const Headers& headers, std::string_view body) {
  switch (announced_mode(headers)) {
    case Announced::batch: return read_batch(without_byte_order_mark(body));
    case Announced::structured: return {from_json(without_byte_order_mark(body))};
    default: return {owned_copy(read_binary(headers, body, Protocol::http))};
  }
}

Event from_nats(const Headers& headers, std::string_view data) {
  if (announced_mode(headers) != Announced::binary) return from_json(without_byte_order_mark(data));
  return owned_copy(read_binary(headers, data, Protocol::nats));
}

}  // namespace busway::cloudevents
