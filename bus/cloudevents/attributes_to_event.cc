// Builds an Event from the attributes and data of a CloudEvent, whichever mode it came in.

#include <fmt/format.h>

#include "base/per_thread.h"
#include "base/text.h"
#include "base/time_text.h"
#include "bus/cloudevents/attributes.h"
#include "bus/encoding/encode.h"
#include "bus/encoding/unique_id.h"
#include "bus/event/json_reader.h"

namespace busway::cloudevents {
namespace {

class EventBuilder {
 public:
  explicit EventBuilder(std::span<const Attribute> attributes) {
    for (const Attribute& attribute : attributes) add(attribute);
    if (version_.empty()) refuse("the CloudEvent has no specversion");
    if (version_ != "1.0") refuse("specversion is {}, and only 1.0 is known", quote(version_));
    for (const auto& [name, value] :
         {std::pair("id", envelope_.id), {"source", envelope_.source}, {"type", envelope_.type}}) {
      if (value.empty()) refuse("the CloudEvent has no {}", name);
    }
    if (envelope_.type == untyped_channel && !a3s_type_.empty()) envelope_.type = a3s_type_;
    if (!envelope_.time.is_set()) envelope_.time = a3s_time_;
    if (!kinds_.empty()) add_hint(extensions_hint, join_kinds(kinds_));
  }

  Event finish(Data data, const ReadOptions& options) {
    if (!extra_.empty()) read_extra();
    const Payload payload = payload_of(data);
    for (auto& [key, value] : extra_metadata_) envelope_.metadata[key] = std::move(value);
    envelope_.origin = Origin::cloudevent;
    // CloudEvents sets no limit on an id, so one that is too long for an ID moves to the metadata.
    if (envelope_.id.size() > max_id_bytes) adopt_unique_id(envelope_, derived_id_);
    envelope_.origin =
        envelope_.time.is_set() ? Origin::cloudevent : Origin::cloudevent_without_time;
    return options.encode(envelope_, payload);
  }

 private:
  void add(const Attribute& attribute) {
    const auto [name, value, kind] = attribute;
    if (name.starts_with(a3s_metadata_prefix)) {
      add_metadata(name.substr(a3s_metadata_prefix.size()), value);
      return;
    }
    if (!is_attribute_name(name)) {
      refuse("{} is not an attribute's name, which has only a-z and 0-9", quote(name));
    }
    if (!is_reserved(name)) {
      add_extension(attribute);
      return;
    }
    if (std::ranges::count(seen_, name) > 0) refuse("the CloudEvent has {} twice", name);
    seen_.push_back(name);
    if (name.starts_with("a3s") || name == "tenant" || name == extra_attribute) {
      add_busway_attribute(name, value);
    } else if (kind != AttributeKind::text || value.empty() || !is_string(value)) {
      refuse("{} must be a string, not empty and without control characters", name);
    } else {
      add_core(name, value);
    }
  }

  void add_core(std::string_view name, std::string_view value) {
    if (name == "specversion") {
      version_ = value;
    } else if (name == "id") {
      envelope_.id = value;
    } else if (name == "source") {
      envelope_.source = value;
    } else if (name == "type") {
      envelope_.type = value;
    } else if (name == "subject") {
      envelope_.subject = value;
    } else if (name == "time") {
      const auto time = try_parse_time(value);
      if (!time)
        refuse("time must be {}, because CloudEvents allows no other form; it is {}", time_rule,
               quote(value));
      envelope_.time = *time;
    } else if (name == "datacontenttype") {
      if (!is_media_type(value)) refuse("datacontenttype must be a media type, such as text/plain");
      content_type_ = value;
    } else if (name == "dataschema") {
      // The specification asks for an absolute URI, but Azure Event Grid sends "#".
      if (!is_uri_reference(value)) refuse("dataschema must be a URI or a relative reference");
      add_hint(schema_hint, value);
    } else {
      refuse("data cannot be an attribute");
    }
  }

  void add_busway_attribute(std::string_view name, std::string_view value) {
    if (name == "tenant") {
      envelope_.tenant = value;
    } else if (name == "a3scategory") {
      envelope_.category = value;
    } else if (name == "a3ssummary") {
      envelope_.summary = value;
    } else if (name == "a3seventtype") {
      a3s_type_ = value;
    } else if (name == "a3sversion") {
      envelope_.version = whole_number<std::uint32_t>(name, value);
    } else if (name == "a3stimestamp") {
      using std::chrono::milliseconds;
      a3s_time_ = std::chrono::sys_time<milliseconds>(
          milliseconds(whole_number<std::int64_t>(name, value)));
    } else {
      extra_ = value;
    }
  }

  template <class Number>
  static Number whole_number(std::string_view name, std::string_view text) {
    const auto number = parse_number<Number>(text);
    if (!number) refuse("{} must be a whole number", name);
    return *number;
  }

  void add_extension(const Attribute& attribute) {
    const auto [name, value, kind] = attribute;
    if (kind == AttributeKind::integer && !as_integer(value)) {
      refuse("the extension {} is a number, which must be a 32-bit integer", printable(name));
    }
    if (!is_string(value)) refuse("the extension {} has a control character", printable(name));
    add_metadata(name, value);
    if (kind != AttributeKind::text || is_unportable(name)) kinds_.emplace(name, kind);
  }

  void add_metadata(std::string_view key, std::string_view value) {
    if (!envelope_.metadata.emplace(key, value).second) {
      refuse("the CloudEvent has {} twice", quote(key));
    }
  }

  void add_hint(std::string_view key, std::string_view value) {
    envelope_.metadata.emplace(key, value);
  }

  void read_extra() {
    auto& reader = per_thread<JsonReader, struct ExtraAttribute>();
    reader.read(extra_attribute, extra_, [&](JsonValue root) {
      for_each_member(root, [&](std::string_view key, JsonValue value) {
        if (key == "Metadata" ? !read_json_map(value, extra_metadata_) : !restore(key, value)) {
          refuse("{} has a malformed {}", extra_attribute, quote(key));
        }
      });
    });
  }

  // Restores an exact value from the extra attribute, but only if its attribute still holds the
  // substitute that the writer put there. Otherwise someone changed the attribute, and their value
  // wins.
  bool restore(std::string_view key, JsonValue value) {
    const auto exact = json_string(value);
    if (!exact) return false;
    if (key == "ContentType") exact_content_type_ = *exact;
    if (key == "Source" && envelope_.source == source_for(*exact)) envelope_.source = *exact;
    for (const auto& [field, name] : text_attributes) {
      if (key == name.in_envelope && envelope_.*field == string_for(*exact))
        envelope_.*field = *exact;
    }
    return true;
  }

  Payload payload_of(Data data) {
    // The writer puts a content type into the extra attribute only for bytes. JSON data must still
    // be checked as JSON.
    if (!exact_content_type_.empty() && data.form != DataForm::json)
      return Bytes{exact_content_type_, data.bytes};
    const bool is_json =
        content_type_.empty() ? data.form == DataForm::json : is_json_type(content_type_);
    if (data.form == DataForm::absent ||
        (data.form == DataForm::body && data.bytes.empty() && (is_json || content_type_.empty()))) {
      if (!content_type_.empty()) add_hint(content_type_hint, content_type_);
      return Json{};
    }
    if (is_json &&
        (data.form != DataForm::base64 || equal_ignoring_case(content_type_, json_type))) {
      if (!content_type_.empty() && content_type_ != json_type)
        add_hint(content_type_hint, content_type_);
      if (data.form == DataForm::base64) add_hint(data_hint, "base64");
      if (data.form == DataForm::json && data.bytes == "null") add_hint(data_hint, "null");
      return Json{data.bytes};
    }
    return bytes_of(data);
  }

  Bytes bytes_of(Data data) {
    if (data.form == DataForm::json)
      refuse("data must be a string when datacontenttype is not JSON");
    if (content_type_.empty()) add_hint(content_type_hint, "");
    if (data.form != DataForm::body &&
        (data.form == DataForm::text) != is_text(content_type_, data.bytes)) {
      add_hint(data_hint, data.form == DataForm::text ? "text" : "base64");
    }
    return Bytes{content_type_.empty() ? bytes_type : content_type_, data.bytes};
  }

  Envelope envelope_;
  std::string derived_id_;
  std::vector<std::string_view> seen_;
  AttributeKinds kinds_;
  std::string_view version_;
  std::string_view content_type_;
  std::string_view a3s_type_;
  Time a3s_time_;
  std::string_view extra_;
  std::string_view exact_content_type_;
  TextMap extra_metadata_;
};

}  // namespace

Event attributes_to_event(std::span<const Attribute> attributes, Data data,
                          const ReadOptions& options) {
  return EventBuilder(attributes).finish(data, options);
}

}  // namespace busway::cloudevents
