// Writes an Event as a CloudEvent, so that reading it back gives exactly the same event.
//
// To that end, a hint in the metadata (see syntax.h) is obeyed and removed only if the reader would
// make the same hint again. Every other hint, and every value that no attribute can hold, goes into
// the extra attribute, which the reader applies last.

#include <fmt/format.h>

#include "base/text.h"
#include "base/time_text.h"
#include "bus/cloudevents/attributes.h"
#include "bus/cloudevents/codec.h"
#include "bus/encoding/json_envelope.h"
#include "bus/encoding/unique_id.h"
#include "bus/event/event_access.h"
#include "bus/event/json_text.h"

namespace busway::cloudevents {
namespace {

template <class Replace>
std::string replace_forbidden(std::string_view text, Replace replace) {
  std::string result;
  while (!text.empty()) {
    const std::size_t size = forbidden_prefix(text);
    result += size == 0 ? std::string(1, text[0]) : replace(text.substr(0, size));
    text.remove_prefix(std::max<std::size_t>(size, 1));
  }
  return result;
}

std::string as_json_escape(std::string_view character) {
  unsigned code = load<std::uint8_t>(character.data()) &
                  (character.size() == 1 ? 0x7FU : 0x7FU >> character.size());
  for (const char& byte : character.substr(1))
    code = code << 6U | (load<std::uint8_t>(&byte) & 0x3FU);
  if (code < 0x10000) return fmt::format("\\u{:04x}", code);
  return fmt::format("\\u{:04x}\\u{:04x}", 0xD7C0 + (code >> 10U), 0xDC00 + (code & 0x3FFU));
}

bool is_of_kind(std::string_view value, AttributeKind kind) {
  return kind == AttributeKind::integer
             ? as_integer(value).has_value()
             : kind == AttributeKind::boolean && (value == "true" || value == "false");
}

/// Calls `emit(name, value, kind)` with each attribute, and decides the form of the data.
template <class Emit>
class AttributeWriter {
 public:
  AttributeWriter(const Event& event, Mode mode, Dialect dialect, Emit emit,
                  std::string_view sequence = {})
      : event_(event),
        is_binary_(mode == Mode::binary),
        has_sequence_(!sequence.empty()),
        emit_(emit),
        envelope_(event.envelope()),
        original_id_(original_id_of(envelope_)) {
    if (original_id_) {
      envelope_.id = *original_id_;
      consume_hint(original_id_key);
    }
    emit_("specversion", "1.0", AttributeKind::text);
    write_texts(dialect);
    write_time_and_version(dialect);
    if (const auto schema = hint(schema_hint); schema && is_absolute_uri(*schema)) {
      emit_("dataschema", *schema, AttributeKind::text);
      consume_hint(schema_hint);
    }
    form = event.content_type().empty() ? write_json_type() : write_bytes_type();
    if (has_sequence_) emit_("sequence", sequence, AttributeKind::text);
    write_metadata(dialect);
    if (!envelope_.metadata.empty()) append_json_map(extra("Metadata"), envelope_.metadata);
    if (!extra_.empty())
      emit_(extra_attribute, replace_forbidden(extra_ + '}', as_json_escape), AttributeKind::text);
  }

  DataForm form;

 private:
  [[nodiscard]] std::optional<std::string_view> hint(std::string_view key) const {
    const auto found = envelope_.metadata.find(key);
    if (found == envelope_.metadata.end()) return {};
    return found->second;
  }
  void consume_hint(std::string_view key) {
    envelope_.metadata.erase(envelope_.metadata.find(key));
  }

  bool consume_data_hint(std::string_view value) {
    if (is_binary_ || hint(data_hint) != value) return false;
    consume_hint(data_hint);
    return true;
  }

  std::string& extra(std::string_view key) {
    if (extra_.empty()) extra_ = "{";
    return append_json_key(extra_, key);
  }

  void write_texts(Dialect dialect) {
    const std::string source = source_for(envelope_.source);
    emit_("source", source, AttributeKind::text);
    if (source != envelope_.source) append_json_string(extra("Source"), envelope_.source);
    if (envelope_.tenant == "default") envelope_.tenant = {};
    for (const auto& [field, name] : text_attributes) {
      const std::string_view text = envelope_.*field;
      const bool is_always_written =
          dialect == Dialect::a3s && name.in_cloudevent.starts_with("a3s");
      if (text.empty() && !is_always_written) continue;
      if (is_string(text)) {
        emit_(name.in_cloudevent, text, AttributeKind::text);
      } else {
        emit_(name.in_cloudevent, string_for(text), AttributeKind::text);
        append_json_string(extra(name.in_envelope), text);
      }
    }
  }

  void write_time_and_version(Dialect dialect) {
    std::string time;
    if (dialect == Dialect::standard) {
      append_time(time, envelope_.time);
    } else {
      append_time(time, Time(envelope_.time.seconds(), 0));
      time.insert(time.size() - 1, fmt::format(".{:03}", envelope_.time.nanos() / 1'000'000));
      const auto unix_time = envelope_.time.to_chrono<std::chrono::milliseconds>();
      emit_("a3stimestamp", std::to_string(unix_time.time_since_epoch().count()),
            AttributeKind::integer);
      if (envelope_.type != untyped_channel)
        emit_("a3seventtype", string_for(envelope_.type), AttributeKind::text);
      envelope_.version = event_.version();
    }
    emit_("time", time, AttributeKind::text);
    if (envelope_.version != 0) {
      const std::string version = std::to_string(envelope_.version);
      emit_("a3sversion", version,
            as_integer(version) ? AttributeKind::integer : AttributeKind::text);
    }
  }

  [[nodiscard]] bool is_usable_content_type(std::string_view type) const {
    return is_media_type(type) &&
           !(is_binary_ && lower_case(type).starts_with("application/cloudevents"));
  }

  DataForm write_json_type() {
    const bool is_null = EventAccess::payload(event_) == "null" && !EventAccess::is_typed(event_);
    std::string type(hint(content_type_hint).value_or(""));
    if (!is_usable_content_type(type)) type.clear();
    const bool is_json = type.empty() || is_json_type(type);
    DataForm chosen = is_null ? DataForm::absent : DataForm::json;
    if (is_null && is_json && consume_data_hint("null")) chosen = DataForm::json;
    if ((!is_json || type.empty() || equal_ignoring_case(type, json_type)) &&
        consume_data_hint("base64")) {
      chosen = DataForm::base64;
    }
    const bool keeps_type =
        !type.empty() &&
        (chosen == DataForm::absent ? is_json || !is_binary_ : is_json && type != json_type);
    if (keeps_type) consume_hint(content_type_hint);
    if (keeps_type || chosen != DataForm::absent)
      emit_("datacontenttype", keeps_type ? type : json_type, AttributeKind::text);
    return chosen;
  }

  DataForm write_bytes_type() {
    const std::string_view type = event_.content_type();
    const std::string_view bytes = event_.payload_bytes();
    // In binary mode, a reader would treat bytes with a JSON media type as JSON.
    if (!is_usable_content_type(type) || (is_binary_ && is_json_type(type))) {
      emit_("datacontenttype", is_usable_content_type(type) ? type : bytes_type,
            AttributeKind::text);
      append_json_string(extra("ContentType"), type);
      return DataForm::base64;
    }
    if (type == bytes_type && hint(content_type_hint) == "" && !(is_binary_ && bytes.empty())) {
      consume_hint(content_type_hint);
      return DataForm::base64;
    }
    emit_("datacontenttype", type, AttributeKind::text);
    if (is_text(type, bytes))
      return consume_data_hint("base64") ? DataForm::base64 : DataForm::text;
    return !is_json_type(type) && is_utf8(bytes) && consume_data_hint("text") ? DataForm::text
                                                                              : DataForm::base64;
  }

  void write_metadata(Dialect dialect) {
    if (envelope_.metadata.empty()) return;
    const std::string listed(hint(extensions_hint).value_or(""));
    AttributeKinds hinted;
    for (std::string_view entry : split(listed, ' ')) {
      const std::string_view name = take_until(entry, ':');
      if (entry.size() == 1) hinted.emplace(name, static_cast<AttributeKind>(entry[0]));
    }
    AttributeKinds written;
    std::erase_if(envelope_.metadata, [&](const auto& entry) {
      const auto& [key, value] = entry;
      if (dialect == Dialect::a3s) {
        emit_(std::string(a3s_metadata_prefix) + key, value, AttributeKind::text);
        return true;
      }
      if (has_sequence_ && (key == "sequence" || key == "sequencetype")) return false;
      const auto known = hinted.find(key);
      if (!is_attribute_name(key) || is_reserved(key) || !is_string(value) ||
          (is_unportable(key) && known == hinted.end()) || (is_binary_ && value.empty())) {
        return false;
      }
      const bool is_typed =
          !is_binary_ && known != hinted.end() && is_of_kind(value, known->second);
      const AttributeKind kind = is_typed ? known->second : AttributeKind::text;
      if (is_typed || is_unportable(key)) written.emplace(known->first, kind);
      emit_(key, value, kind);
      return true;
    });
    if (!written.empty() && join_kinds(written) == listed) consume_hint(extensions_hint);
  }

  const Event& event_;
  bool is_binary_;
  bool has_sequence_;
  Emit emit_;
  Envelope envelope_;
  std::optional<std::string> original_id_;
  std::string extra_;
};

}  // namespace

std::string string_for(std::string_view text) {
  return replace_forbidden(text, [](std::string_view) { return std::string(" "); });
}

std::string source_for(std::string_view text) {
  if (text.empty()) return "unknown";
  if (is_uri_reference(text)) return std::string(text);
  return escape(text, '%', [](char c) {
    return is_lower_or_digit(lower_case(c)) || c == '-' || c == '.' || c == '_';
  });
}

std::string join_kinds(const AttributeKinds& kinds) {
  std::string text;
  for (const auto& [name, kind] : kinds) {
    text += fmt::format("{}{}:{}", text.empty() ? "" : " ", name, static_cast<char>(kind));
  }
  return text;
}

void append_structured(std::string& out, const Event& event, Dialect dialect,
                       std::optional<std::uint64_t> seq) {
  // Readers compare this extension as text, so it has as many digits as the largest Seq.
  const std::string sequence = seq ? fmt::format("{:020}", *seq) : "";
  out += '{';
  const auto emit = [&](std::string_view name, std::string_view value, AttributeKind kind) {
    if (out.back() != '{') out += ',';
    append_json_string(out, name);
    out += ':';
    if (kind == AttributeKind::text) {
      append_json_string(out, value);
    } else {
      out += value;
    }
  };
  const DataForm form = AttributeWriter(event, Mode::structured, dialect, emit, sequence).form;
  if (form == DataForm::json) append_payload_json(append_json_key(out, "data"), event);
  if (form == DataForm::text) emit("data", event.payload_bytes(), AttributeKind::text);
  if (form == DataForm::base64) {
    emit("data_base64",
         event.content_type().empty() ? base64_encode(event.payload_json())
                                      : base64_encode(event.payload_bytes()),
         AttributeKind::text);
  }
  out += '}';
}

HttpMessage write_binary(const Event& event) {
  HttpMessage message;
  const auto emit = [&](std::string_view name, std::string_view value, AttributeKind /*kind*/) {
    if (name == "datacontenttype") {
      message.headers.emplace_back("content-type", value);
    } else {
      message.headers.emplace_back("ce-" + std::string(name), escape(value, '%', [](char c) {
                                     return c > ' ' && c < 0x7F && c != '"';
                                   }));
    }
  };
  const DataForm form = AttributeWriter(event, Mode::binary, Dialect::standard, emit).form;
  message.body = form == DataForm::json ? event.payload_json() : std::string(event.payload_bytes());
  return message;
}

}  // namespace busway::cloudevents
