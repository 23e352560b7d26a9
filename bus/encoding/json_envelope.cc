#include "bus/encoding/json_envelope.h"

#include <array>
#include <bitset>
#include <limits>

#include "base/per_thread.h"
#include "base/text.h"
#include "base/time_text.h"
#include "bus/catalog/payload_codec.h"
#include "bus/encoding/encode.h"
#include "bus/encoding/envelope_time.h"
#include "bus/event/event_access.h"
#include "bus/event/json_reader.h"
#include "bus/event/json_text.h"

namespace busway {
namespace {

enum class EnvelopeKey : std::uint8_t {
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

constexpr std::string_view name_of(EnvelopeKey key) {
  return key_names.at(static_cast<std::size_t>(key));
}

class EnvelopeParser {
 public:
  void read_member(std::string_view name, JsonValue value) {
    const EnvelopeKey key = identify(name);
    if (key == EnvelopeKey::payload) {
      payload_ = skip_json(value);
      return;
    }
    if (is_blank(value)) return;
    switch (key) {
      case EnvelopeKey::id: envelope_.id = text(key, value); break;
      case EnvelopeKey::type: envelope_.type = text(key, value); break;
      case EnvelopeKey::tenant: envelope_.tenant = text(key, value); break;
      case EnvelopeKey::source: envelope_.source = text(key, value); break;
      case EnvelopeKey::content_type: content_type_ = text(key, value); break;
      case EnvelopeKey::subject: envelope_.subject = text(key, value); break;
      case EnvelopeKey::category: envelope_.category = text(key, value); break;
      case EnvelopeKey::summary: envelope_.summary = text(key, value); break;
      case EnvelopeKey::time: read_time(value); break;
      case EnvelopeKey::version: read_version(value); break;
      case EnvelopeKey::metadata:
        if (!read_json_map(value, envelope_.metadata)) {
          refuse("Metadata must be an object of strings, with each key once");
        }
        break;
      default: check_json(value);
    }
  }

  Event encode(const ReadOptions& options) {
    if (content_type_.empty() || equal_ignoring_case(content_type_, "application/json")) {
      return options.encode(envelope_, Json{payload_});
    }
    return options.encode(envelope_, Bytes{content_type_, decode_bytes()});
  }

 private:
  EnvelopeKey identify(std::string_view name) {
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
    return static_cast<EnvelopeKey>(index);
  }

  static std::string_view text(EnvelopeKey key, JsonValue value) {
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

void append_text(std::string& out, EnvelopeKey key, std::string_view text) {
  append_json_string(append_json_key(out, name_of(key)), text);
}

void append_rare_fields(std::string& out, const Event& event) {
  const Envelope envelope = event.envelope();
  for (const auto& [key, text] : {std::pair(EnvelopeKey::content_type, event.content_type()),
                                  std::pair(EnvelopeKey::subject, envelope.subject),
                                  std::pair(EnvelopeKey::category, envelope.category),
                                  std::pair(EnvelopeKey::summary, envelope.summary)}) {
    if (!text.empty()) append_text(out, key, text);
  }
  if (envelope.version != 0) {
    append_json_integer(append_json_key(out, name_of(EnvelopeKey::version)), envelope.version);
  }
  if (!envelope.metadata.empty()) {
    append_json_map(append_json_key(out, name_of(EnvelopeKey::metadata)), envelope.metadata);
  }
}

}  // namespace

Event read_json_envelope(std::string_view text, const ReadOptions& options) {
  auto& reader = per_thread<JsonReader, struct EnvelopeText>();
  EnvelopeParser parser;
  reader.read_object("the event", text, [&](std::string_view key, JsonValue value) {
    parser.read_member(key, value);
  });
  return parser.encode(options);
}

void append_payload_json(std::string& out, const Event& event) {
  const EventField field = EventAccess::payload_field(event);
  const std::string_view payload = EventAccess::payload(event);
  if (field == json_field) {
    out += payload;
  } else if (field == data_field) {
    out.append("\"").append(base64_encode(payload)).append("\"");
  } else {
    payload_codec(field - first_typed_field).wire_to_json(out, payload);
    const std::string_view unknown = EventAccess::rare_text(event, unknown_json_field);
    if (unknown.size() > 2) {
      out.back() = ',';
      out += unknown.substr(1);
    }
  }
}

void append_json_envelope(std::string& out, const Event& event, std::uint64_t seq) {
  out += '{';
  append_text(out, EnvelopeKey::id, event.id());
  append_text(out, EnvelopeKey::type, event.type());
  append_text(out, EnvelopeKey::tenant, event.tenant());
  append_text(out, EnvelopeKey::source, event.source());
  append_time(append_json_key(out, name_of(EnvelopeKey::time)) += '"', event.time());
  out += '"';
  if (seq != 0) {
    append_json_integer(append_json_key(out, name_of(EnvelopeKey::seq)),
                        static_cast<std::int64_t>(seq));
  }
  append_payload_json(append_json_key(out, name_of(EnvelopeKey::payload)), event);
  if (EventAccess::has_rare_fields(event)) append_rare_fields(out, event);
  out += '}';
}

std::string Event::payload_json() const {
  std::string text;
  append_payload_json(text, *this);
  return text;
}

Event Event::from_json(std::string_view text) {
  return owned_copy(read_json_envelope(without_byte_order_mark(text)));
}

std::string Event::to_json() const {
  std::string text;
  text.reserve(2 * wire_.size() + 128);
  append_json_envelope(text, *this);
  return text;
}

}  // namespace busway
