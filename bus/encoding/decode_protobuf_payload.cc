#include <google/protobuf/message.h>
#include <google/protobuf/util/json_util.h>

#include <busway/event.h>

#include "base/fail.h"
#include "base/per_thread.h"
#include "base/text.h"
#include "bus/event/event_access.h"
#include "bus/event/json_reader.h"

namespace busway {
namespace {

// Returns the `type` parameter of application/protobuf, however it is spaced or quoted.
std::string_view message_name_in(std::string_view content_type) {
  if (!equal_ignoring_case(trim(take_until(content_type, ';')), "application/protobuf")) return {};
  while (!content_type.empty()) {
    std::string_view parameter = take_until(content_type, ';');
    if (!equal_ignoring_case(trim(take_until(parameter, '=')), "type")) continue;
    parameter = trim(parameter);
    const bool quoted = parameter.size() > 1 && parameter.front() == '"' && parameter.back() == '"';
    return quoted ? parameter.substr(1, parameter.size() - 2) : parameter;
  }
  return {};
}

bool shares_a_field(std::string_view json, const google::protobuf::Descriptor& message) {
  bool shares = false;
  per_thread<JsonReader, struct MessageFields>().read("Payload", json, [&](JsonValue root) {
    if (root.type().value() != JsonType::object) return;
    for_each_member(root, [&](std::string_view key, JsonValue) {
      for (int i = 0; i < message.field_count() && !shares; ++i) {
        shares = key == message.field(i)->name() || key == message.field(i)->json_name();
      }
    });
  });
  return shares;
}

}  // namespace

void Event::decode(google::protobuf::Message& value) const {
  const std::string& wanted = value.GetDescriptor()->full_name();
  if (payload_field_ == data_field) {
    if (message_name_in(content_type()) != wanted) {
      refuse("the payload is {}, not a {}", quote(content_type()), wanted);
    }
    if (!value.ParseFromArray(payload_.data(), static_cast<int>(payload_.size()))) {
      refuse("the payload's bytes are not a valid {}", wanted);
    }
    return;
  }
  // JSON does not say which message it is. Unknown fields may come from a newer publisher, so they
  // are ignored. But if no field is known, the JSON is some other message, and ignoring its fields
  // would silently give all defaults.
  const std::string json = payload_json();
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = shares_a_field(json, *value.GetDescriptor());
  value.Clear();
  if (google::protobuf::util::JsonStringToMessage(json, &value, options).ok()) return;
  refuse("the payload is not the JSON form of a {}", wanted);
}

}  // namespace busway
