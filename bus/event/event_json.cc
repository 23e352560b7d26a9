#include "bus/event/event_json.h"

#include <array>
#include <bitset>
#include <limits>

#include "base/per_thread.h"
#include "base/text.h"
#include "base/time_text.h"
#include "bus/catalog/payload_codec.h"
#include "bus/event/envelope_time.h"
#include "bus/event/event_wire.h"
#include "bus/event/json_reader.h"
#include "bus/event/json_text.h"

namespace busway {
namespace {

enum class Key : std::uint8_t {
  id,
  type,
  tenant,
  source,
  time,
  seq,
  payload,
  content_type,
  subject,
  category,
  summary,
  version,
  metadata
};

constexpr auto key_names = std::to_array<std::string_view>(
    {"ID", "Type", "Tenant", "Source", "Time", "Seq", "Payload", "ContentType", "Subject",
     "Category", "Summary", "Version", "Metadata"});

constexpr std::string_view name_of(Key key) { return key_names.at(static_cast<std::size_t>(key)); }

class EnvelopeParser {
 public:
  void read_member(std::string_view name, JsonValue value) {
    const Key key = identify(name);
    if (key == Key::payload) {
      payload_ = skip_json(value);
      return;
    }
    if (is_blank(value)) return;
    switch (key) {
      case Key::id: envelope_.id = text(key, value); break;
      case Key::type: envelope_.type = text(key, value); break;
      case Key::tenant: envelope_.tenant = text(key, value); break;
      case Key::source: envelope_.source = text(key, value); break;
      case Key::content_type: content_type_ = text(key, value); break;
      case Key::subject: envelope_.subject = text(key, value); break;
      case Key::category: envelope_.category = text(key, value); break;
      case Key::summary: envelope_.summary = text(key, value); break;
      case Key::time: read_time(value); break;
      case Key::version: read_version(value); break;
      case Key::metadata:
        if (!read_json_map(value, envelope_.metadata)) {
          refuse("Metadata must be an object of strings, with each key once");
        }
        break;
      default: check_json(value);
    }
  }

  Event encode(const Reading& reading) {
    if (content_type_.empty() || equal_ignoring_case(content_type_, "application/json")) {
      return reading.encode(envelope_, Json{payload_});
    }
    return reading.encode(envelope_, Bytes{content_type_, decode_bytes()});
  }

 private:
  Key identify(std::string_view name) {
    const auto* found = std::ranges::find(key_names, name);
    if (found == key_names.end()) {
      found = std::ranges::find_if(
          key_names, [&](std::string_view known) { return equal_ignoring_case(known, name); });
    }
    if (found == key_names.end())
      refuse("{} is not a key of the envelope; your own keys go in its Payload", quote(name));
    const auto index = static_cast<std::size_t>(found - key_names.begin());
    if (seen_[index]) refuse("the envelope has {} twice", *found);
    seen_[index] = true;
    return static_cast<Key>(index);
  }

  static std::string_view text(Key key, JsonValue value) {
    const auto text = json_string(value);
    if (!text) refuse("{} must be a string", name_of(key));
    return *text;
  }

  void read_time(JsonValue value) {
    const auto text = json_string(value);
    envelope_.time = parse_envelope_time(text ? *text : skip_json(value));
  }

  void read_version(JsonValue value) {
    constexpr std::int64_t largest = std::numeric_limits<std::uint32_t>::max();
    const std::int64_t version = json_integer(value).value_or(-1);
    if (version < 0 || version > largest)
      refuse("Version must be an integer from 1 to {}, without quotes or a decimal point", largest);
    envelope_.version = static_cast<std::uint32_t>(version);
  }

  [[nodiscard]] std::string decode_bytes() const {
    if (payload_ == "null") return {};
    auto& reader = per_thread<JsonReader, struct Base64Payload>();
    std::optional<std::string> bytes;
    reader.read("Payload", payload_, [&](JsonValue value) {
      if (const auto text = json_string(value)) bytes = base64_decode(*text);
    });
    if (!bytes) refuse("Payload must be a base64 string when ContentType is not application/json");
    return *std::move(bytes);
  }

  Envelope envelope_;
  std::string_view payload_ = "null";
  std::string_view content_type_;
  std::bitset<key_names.size()> seen_;
};

void append_text(std::string& out, Key key, std::string_view text) {
  append_json_string(append_json_key(out, name_of(key)), text);
}

void append_rare_fields(std::string& out, const Event& event) {
  const Envelope envelope = event.envelope();
  for (const auto& [key, text] :
       {std::pair(Key::content_type, event.content_type()),
        std::pair(Key::subject, envelope.subject), std::pair(Key::category, envelope.category),
        std::pair(Key::summary, envelope.summary)}) {
    if (!text.empty()) append_text(out, key, text);
  }
  if (envelope.version != 0) {
    append_json_integer(append_json_key(out, name_of(Key::version)), envelope.version);
  }
  if (!envelope.metadata.empty()) {
    append_json_map(append_json_key(out, name_of(Key::metadata)), envelope.metadata);
  }
}

}  // namespace

Event read_json_envelope(std::string_view text, const Reading& reading) {
  auto& reader = per_thread<JsonReader, struct EnvelopeText>();
  EnvelopeParser parser;
  reader.read_object("the event", text, [&](std::string_view key, JsonValue value) {
    parser.read_member(key, value);
  });
  return parser.encode(reading);
}

void append_payload_json(std::string& out, const Event& event) {
  const EventField field = EventWire::payload_field(event);
  const std::string_view payload = EventWire::payload(event);
  if (field == json_field) {
    out += payload;
  } else if (field == data_field) {
    out.append("\"").append(base64_encode(payload)).append("\"");
  } else {
    payload_codec(field - first_typed_field).wire_to_json(out, payload);
    const std::string_view unknown = EventWire::rare_text(event, unknown_json_field);
    if (unknown.size() > 2) {
      out.back() = ',';
      out += unknown.substr(1);
    }
  }
}

void append_json_envelope(std::string& out, const Event& event, std::uint64_t seq) {
  out += '{';
  append_text(out, Key::id, event.id());
  append_text(out, Key::type, event.type());
  append_text(out, Key::tenant, event.tenant());
  append_text(out, Key::source, event.source());
  append_time(append_json_key(out, name_of(Key::time)) += '"', event.time());
  out += '"';
  if (seq != 0) {
    append_json_integer(append_json_key(out, name_of(Key::seq)), static_cast<std::int64_t>(seq));
  }
  append_payload_json(append_json_key(out, name_of(Key::payload)), event);
  if (EventWire::has_rare_fields(event)) append_rare_fields(out, event);
  out += '}';
}

Event Event::from_json(std::string_view text) {
  return EventWire::own(read_json_envelope(without_byte_order_mark(text)));
}

std::string Event::to_json() const {
  std::string text;
  text.reserve(2 * wire_.size() + 128);
  append_json_envelope(text, *this);
  return text;
}

}  // namespace busway
