#include <google/protobuf/message.h>
#include <google/protobuf/util/json_util.h>

#include <busway/event.h>

#include "base/fail.h"
#include "base/per_thread.h"
#include "base/text.h"
#include "bus/encoding/protobuf_content_type.h"
#include "bus/event/event_access.h"
#include "bus/event/json_reader.h"

namespace busway {
namespace {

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
    const std::string_view type = content_type();
    const bool is_as_published = type.starts_with(protobuf_content_type) &&
                                 type.substr(protobuf_content_type.size()) == wanted;
    if (!is_as_published && message_name_in(type) != wanted) {
      refuse("the payload is {}, not a {}", quote(type), wanted);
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
