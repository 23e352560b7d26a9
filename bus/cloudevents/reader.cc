#include <deque>

#include "base/per_thread.h"
#include "base/text.h"
#include "bus/cloudevents/attributes.h"
#include "bus/cloudevents/codec.h"
#include "bus/event/json_reader.h"

namespace busway::cloudevents {
namespace {

class StructuredReader {
 public:
  void read_member(std::string_view key, JsonValue value) {
    if (key == "data") {
      if (data_) refuse("the CloudEvent has data twice");
      is_string_ = value.type().value() == JsonType::string;
      data_ = is_string_ ? trim(value.raw_json_token()) : skip_json(value);
      if (is_string_) text_ = value.get_string().value();
    } else if (key == "data_base64") {
      if (bytes_) refuse("the CloudEvent has data_base64 twice");
      if (trim(value.raw_json_token()) == "null") return;
      if (const auto text = json_string(value)) bytes_ = base64_decode(*text);
      if (!bytes_) refuse("data_base64 must be a base64 string");
    } else if (key == "extensions" && value.type().value() == JsonType::object) {
      for_each_member(value, [&](std::string_view name, JsonValue member) { add(name, member); });
    } else {
      add(key, value);
    }
  }

  Event finish(const ReadOptions& options) {
    if (bytes_ && data_.value_or("null") != "null") {
      refuse("a CloudEvent cannot have both data and data_base64");
    }
    const auto type = std::ranges::find(attributes_, "datacontenttype", &Attribute::name);
    const bool is_json = type == attributes_.end() || is_json_type(type->value);
    Data data;
    if (bytes_) {
      data = {DataForm::base64, *bytes_};
    } else if (data_ && is_string_ && !is_json) {
      data = {DataForm::text, text_};
    } else if (data_ && (is_json || *data_ != "null")) {
      data = {DataForm::json, *data_};
    }
    return attributes_to_event(attributes_, data, options);
  }

 private:
  void add(std::string_view name, JsonValue value) {
    switch (value.type().value()) {
      case JsonType::string: attributes_.push_back({name, value.get_string().value()}); break;
      case JsonType::number:
        attributes_.push_back({name, check_json(value), AttributeKind::integer});
        break;
      case JsonType::boolean:
        attributes_.push_back({name, check_json(value), AttributeKind::boolean});
        break;
      case JsonType::null: check_json(value); break;
      default: refuse("the attribute {} cannot be an object or an array", quote(name));
    }
  }

  std::vector<Attribute> attributes_;
  std::optional<std::string_view> data_;
  bool is_string_ = false;
  std::string_view text_;
  std::optional<std::string> bytes_;
};

std::string decode_header(std::string_view name, std::string_view value) {
  value = trim(value);
  std::string text(value);
  if (value.size() >= 2 && value.front() == '"' && value.back() == '"') {
    text.clear();
    for (std::size_t i = 1; i + 1 < value.size(); ++i) {
      text += value[value[i] == '\\' && i + 2 < value.size() ? ++i : i];
    }
  }
  text = unescape(text, '%');
  if (!is_utf8(text)) refuse("the header {} is not UTF-8", printable(name));
  return text;
}

}  // namespace

bool has_specversion(std::string_view text) {
  if (!text.contains("specversion\"")) return false;
  auto& reader = per_thread<JsonReader, struct SpecversionSearch>();
  bool found = false;
  reader.read("the event", text, [&](JsonValue root) {
    if (root.type().value() != JsonType::object) return;
    for_each_member(
        root, [&](std::string_view key, JsonValue) { found = found || key == "specversion"; });
  });
  return found;
}

Event read_structured(std::string_view text, const ReadOptions& options) {
  auto& json = per_thread<JsonReader, struct StructuredMode>();
  StructuredReader reader;
  json.read_object("the CloudEvent", text,
                   [&](std::string_view key, JsonValue value) { reader.read_member(key, value); });
  return reader.finish(options);
}

Event read_binary(const Headers& headers, std::string_view body, Protocol protocol,
                  const ReadOptions& options) {
  std::deque<std::string> texts;
  std::vector<Attribute> attributes;
  std::string_view content_type;
  for (const auto& [name, value] : headers) {
    const std::string_view lower = texts.emplace_back(lower_case(name));
    if (lower == "content-type") content_type = trim(value);
    if (!lower.starts_with("ce-")) continue;
    if (lower == "ce-datacontenttype" && protocol == Protocol::http) {
      refuse("over HTTP, the data's type goes in Content-Type and not in ce-datacontenttype");
    }
    attributes.push_back({lower.substr(3), texts.emplace_back(decode_header(name, value))});
  }
  // Over NATS the data's type belongs in ce-datacontenttype, but senders often use Content-Type as
  // they would over HTTP.
  if (!content_type.empty() &&
      std::ranges::count(attributes, "datacontenttype", &Attribute::name) == 0) {
    attributes.push_back({"datacontenttype", content_type});
  }
  return attributes_to_event(attributes, {DataForm::body, body}, options);
}

Announced announced_mode(const Headers& headers) {
  Announced mode = Announced::nothing;
  std::string_view attribute_header;
  for (const auto& [name, value] : headers) {
    if (equal_ignoring_case(name, "ce-specversion")) mode = Announced::binary;
    if (equal_ignoring_case(std::string_view(name).substr(0, 3), "ce-")) attribute_header = name;
    if (!equal_ignoring_case(name, "content-type")) continue;
    const std::string type = lower_case(trim(value));
    if (!type.starts_with("application/cloudevents")) continue;
    if (!is_json_type(type))
      refuse("only the JSON format of CloudEvents is known, not {}", quote(type));
    return type.starts_with("application/cloudevents-batch") ? Announced::batch
                                                             : Announced::structured;
  }
  if (mode == Announced::nothing && !attribute_header.empty()) {
    refuse("the header {} belongs to a CloudEvent in binary mode, but ce-specversion is missing",
           printable(attribute_header));
  }
  return mode;
}

Event read_either(std::string_view text, const ReadOptions& options) {
  return has_specversion(text) ? read_structured(text, options) : read_json_envelope(text, options);
}

}  // namespace busway::cloudevents
