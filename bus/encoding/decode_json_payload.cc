// Decodes payloads into the types that have a JsonCodec.

#include <busway/event.h>
#include <busway/json_node.h>

#include "base/fail.h"
#include "base/text.h"
#include "base/time_text.h"
#include "bus/event/event_access.h"
#include "bus/event/json_document.h"
#include "bus/event/json_text.h"

namespace busway {
namespace {

class NodeRefusal : public std::runtime_error {
 public:
  NodeRefusal(const JsonNode& refused, const std::string& rule)
      : std::runtime_error(rule), node(&refused) {}

  const JsonNode* node;
};

}  // namespace

void detail::read_json_nodes(std::string_view json, void (*read)(const JsonNode&, void*),
                             void* value) {
  with_json_document(json, [&](const JsonDocument& document) {
    try {
      read(document.root(), value);
    } catch (const NodeRefusal& refusal) {
      refuse("Payload{} {}", printable(document.path_to(*refusal.node)), refusal.what());
    }
  });
}

void detail::refuse_json_node(const JsonNode& node, std::string_view rule, std::string_view name) {
  throw NodeRefusal(node, std::string(rule).append(name));
}

Time detail::read_json_time(const JsonNode& node) {
  if (node.kind == JsonKind::null) return {};
  const std::optional<Time> time = try_parse_time(node.text);
  if (!time) refuse_json_node(node, "must be a time such as 2026-06-01T12:00:00Z");
  return *time;
}

void detail::append_quoted(std::string& json, std::string_view text) {
  append_json_string(json, text);
}

void Event::decode_json(void (*read)(std::string_view, void*), void* value) const {
  if (payload_field_ == data_field) refuse("the payload is {}, not JSON", quote(content_type()));
  try {
    if (payload_field_ == json_field) {
      read(payload_, value);
    } else {
      read(payload_json(), value);
    }
  } catch (const Error&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    refuse("the payload cannot be decoded: {}", error.what());
  }
}

}  // namespace busway
