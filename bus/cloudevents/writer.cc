// A note in the metadata is followed only where the reader would make the same note again. Whatever
// is not, and whatever no attribute can hold, goes into the extra attribute, which the reader
// applies last. That is what makes the round trip exact.

#include "bus/cloudevents/writer.h"

#include <fmt/format.h>

#include "base/text.h"
#include "base/time_text.h"
#include "bus/event/event_json.h"
#include "bus/event/event_wire.h"
#include "bus/event/identity.h"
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

bool is_of_kind(std::string_view value, Kind kind) {
  return kind == Kind::integer ? as_integer(value).has_value()
                               : kind == Kind::boolean && (value == "true" || value == "false");
}

enum class Form : std::uint8_t { absent, json, text, base64 };

/// Calls `emit(name, value, kind)` with each attribute, and decides the form of the data.
template <class Emit>
class Describer {
 public:
  Describer(const Event& event, Mode mode, Dialect dialect, Emit emit,
            std::string_view sequence = {})
      : event_(event),
        is_binary_(mode == Mode::binary),
        has_sequence_(!sequence.empty()),
        emit_(emit),
        envelope_(event.envelope()),
        own_id_(own_id_of(envelope_)) {
    if (own_id_) {
      envelope_.id = *own_id_;
      follow(own_id_note);
    }
    emit_("specversion", "1.0", Kind::text);
    write_texts(dialect);
    write_time_and_version(dialect);
    if (const auto schema = note(schema_note); schema && is_absolute_uri(*schema)) {
      emit_("dataschema", *schema, Kind::text);
      follow(schema_note);
    }
    form = event.content_type().empty() ? write_json_type() : write_bytes_type();
    if (has_sequence_) emit_("sequence", sequence, Kind::text);
    write_metadata(dialect);
    if (!envelope_.metadata.empty()) append_json_map(extra("Metadata"), envelope_.metadata);
    if (!extra_.empty())
      emit_(extra_attribute, replace_forbidden(extra_ + '}', as_json_escape), Kind::text);
  }

  Form form;

 private:
  [[nodiscard]] std::optional<std::string_view> note(std::string_view key) const {
    const auto found = envelope_.metadata.find(key);
    if (found == envelope_.metadata.end()) return {};
    return found->second;
  }
  void follow(std::string_view key) { envelope_.metadata.erase(envelope_.metadata.find(key)); }

  bool follows_data_note(std::string_view value) {
    if (is_binary_ || note(data_note) != value) return false;
    follow(data_note);
    return true;
  }

  std::string& extra(std::string_view key) {
    if (extra_.empty()) extra_ = "{";
    return append_json_key(extra_, key);
  }

  void write_texts(Dialect dialect) {
    const std::string source = source_for(envelope_.source);
    emit_("source", source, Kind::text);
    if (source != envelope_.source) append_json_string(extra("Source"), envelope_.source);
    if (envelope_.tenant == "default") envelope_.tenant = {};
    for (const auto& [field, name] : text_attributes) {
      const std::string_view text = envelope_.*field;
      const bool is_always_written =
          dialect == Dialect::a3s && name.in_cloudevent.starts_with("a3s");
      if (text.empty() && !is_always_written) continue;
      if (is_string(text)) {
        emit_(name.in_cloudevent, text, Kind::text);
      } else {
        emit_(name.in_cloudevent, string_for(text), Kind::text);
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
      emit_("a3stimestamp", std::to_string(unix_time.time_since_epoch().count()), Kind::integer);
      if (envelope_.type != untyped_channel)
        emit_("a3seventtype", string_for(envelope_.type), Kind::text);
      envelope_.version = event_.version();
    }
    emit_("time", time, Kind::text);
    if (envelope_.version != 0) {
      const std::string version = std::to_string(envelope_.version);
      emit_("a3sversion", version, as_integer(version) ? Kind::integer : Kind::text);
    }
  }

  [[nodiscard]] bool can_announce(std::string_view type) const {
    return is_media_type(type) &&
           !(is_binary_ && lower_case(type).starts_with("application/cloudevents"));
  }

  Form write_json_type() {
    const bool is_null = EventWire::payload(event_) == "null" && !EventWire::is_typed(event_);
    std::string type(note(content_type_note).value_or(""));
    if (!can_announce(type)) type.clear();
    const bool is_json = type.empty() || is_json_type(type);
    Form chosen = is_null ? Form::absent : Form::json;
    if (is_null && is_json && follows_data_note("null")) chosen = Form::json;
    if ((!is_json || type.empty() || equal_ignoring_case(type, json_type)) &&
        follows_data_note("base64")) {
      chosen = Form::base64;
    }
    const bool keeps_type =
        !type.empty() &&
        (chosen == Form::absent ? is_json || !is_binary_ : is_json && type != json_type);
    if (keeps_type) follow(content_type_note);
    if (keeps_type || chosen != Form::absent)
      emit_("datacontenttype", keeps_type ? type : json_type, Kind::text);
    return chosen;
  }

  Form write_bytes_type() {
    const std::string_view type = event_.content_type();
    const std::string_view bytes = event_.payload_bytes();
    // A reader would take a JSON type in binary mode for JSON.
    if (!can_announce(type) || (is_binary_ && is_json_type(type))) {
      emit_("datacontenttype", can_announce(type) ? type : bytes_type, Kind::text);
      append_json_string(extra("ContentType"), type);
      return Form::base64;
    }
    if (type == bytes_type && note(content_type_note) == "" && !(is_binary_ && bytes.empty())) {
      follow(content_type_note);
      return Form::base64;
    }
    emit_("datacontenttype", type, Kind::text);
    if (is_text(type, bytes)) return follows_data_note("base64") ? Form::base64 : Form::text;
    return !is_json_type(type) && is_utf8(bytes) && follows_data_note("text") ? Form::text
                                                                              : Form::base64;
  }

  void write_metadata(Dialect dialect) {
    if (envelope_.metadata.empty()) return;
    const std::string listed(note(extensions_note).value_or(""));
    Kinds noted;
    for (std::string_view entry : split(listed, ' ')) {
      const std::string_view name = take_until(entry, ':');
      if (entry.size() == 1) noted.emplace(name, static_cast<Kind>(entry[0]));
    }
    Kinds written;
    std::erase_if(envelope_.metadata, [&](const auto& entry) {
      const auto& [key, value] = entry;
      if (dialect == Dialect::a3s) {
        emit_(std::string(a3s_metadata_prefix) + key, value, Kind::text);
        return true;
      }
      if (has_sequence_ && (key == "sequence" || key == "sequencetype")) return false;
      const auto known = noted.find(key);
      if (!is_attribute_name(key) || is_reserved(key) || !is_string(value) ||
          (is_unusual(key) && known == noted.end()) || (is_binary_ && value.empty())) {
        return false;
      }
      const bool is_typed = !is_binary_ && known != noted.end() && is_of_kind(value, known->second);
      const Kind kind = is_typed ? known->second : Kind::text;
      if (is_typed || is_unusual(key)) written.emplace(known->first, kind);
      emit_(key, value, kind);
      return true;
    });
    if (!written.empty() && join_kinds(written) == listed) follow(extensions_note);
  }

  const Event& event_;
  bool is_binary_;
  bool has_sequence_;
  Emit emit_;
  Envelope envelope_;
  std::optional<std::string> own_id_;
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

std::string join_kinds(const Kinds& kinds) {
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
  const auto emit = [&](std::string_view name, std::string_view value, Kind kind) {
    if (out.back() != '{') out += ',';
    append_json_string(out, name);
    out += ':';
    if (kind == Kind::text) {
      append_json_string(out, value);
    } else {
      out += value;
    }
  };
  const Form form = Describer(event, Mode::structured, dialect, emit, sequence).form;
  if (form == Form::json) append_payload_json(append_json_key(out, "data"), event);
  if (form == Form::text) emit("data", event.payload_bytes(), Kind::text);
  if (form == Form::base64) {
    emit("data_base64",
         event.content_type().empty() ? base64_encode(event.payload_json())
                                      : base64_encode(event.payload_bytes()),
         Kind::text);
  }
  out += '}';
}

HttpMessage write_binary(const Event& event) {
  HttpMessage message;
  const auto emit = [&](std::string_view name, std::string_view value, Kind /*kind*/) {
    if (name == "datacontenttype") {
      message.headers.emplace_back("content-type", value);
    } else {
      message.headers.emplace_back("ce-" + std::string(name), escape(value, '%', [](char c) {
                                     return c > ' ' && c < 0x7F && c != '"';
                                   }));
    }
  };
  const Form form = Describer(event, Mode::binary, Dialect::standard, emit).form;
  message.body = form == Form::json ? event.payload_json() : std::string(event.payload_bytes());
  return message;
}

}  // namespace busway::cloudevents
