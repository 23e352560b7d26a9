#include <cstring>

#include <busway/event.h>

#include "bus/catalog/payload_codec.h"
#include "bus/event/event_json.h"
#include "bus/event/event_wire.h"
#include "bus/event/wire_reader.h"
#include "base/fail.h"

namespace busway {
namespace {

template <class Function>
void for_each_rare(const Event& event, std::uint32_t key, Function read) {
  if (!EventWire::has_rare_fields(event)) return;
  for (WireReader reader = read_wire(event.protobuf()); reader.next();) {
    if (reader.tag_and_type() == key) {
      read(reader);
    } else {
      reader.skip();
    }
  }
}

// Map entries are read here too, so that no accessor can meet bad bytes later.
void check_rare(WireReader& reader) {
  if (reader.tag_and_type() == text_key(metadata_field)) {
    for (WireReader entry = reader.get_message(); entry.next();) entry.skip();
  } else {
    reader.skip();
  }
}

}  // namespace

Event EventWire::view(std::string_view wire) {
  Event event;
  event.wire_ = wire;
  event.payload_ = "null";
  event.payload_field_ = json_field;
  try {
    for (WireReader reader = read_wire(wire); reader.next();) {
      const std::uint32_t field = reader.tag();
      if (reader.wire_type() != protozero::pbf_wire_type::length_delimited ||
          field > last_typed_field) {
        event.has_rare_fields_ = true;
        check_rare(reader);
        continue;
      }
      switch (field) {
        case id_field: event.id_ = read_text(reader); break;
        case type_field: event.type_ = read_text(reader); break;
        case tenant_field: event.tenant_ = read_text(reader); break;
        case source_field: event.source_ = read_text(reader); break;
        case time_field: event.time_ = read_time(reader); break;
        default:
          event.payload_field_ = static_cast<std::uint8_t>(field);
          event.payload_ = read_text(reader);
      }
    }
  } catch (const protozero::exception&) {
    refuse("the bytes are not a busway.v1.Event");
  }
  return event;
}

Event EventWire::borrow(const Event& event) {
  Event copy;
  copy.wire_ = event.wire_;
  copy.id_ = event.id_;
  copy.type_ = event.type_;
  copy.tenant_ = event.tenant_;
  copy.source_ = event.source_;
  copy.payload_ = event.payload_;
  copy.time_ = event.time_;
  copy.payload_field_ = event.payload_field_;
  copy.has_rare_fields_ = event.has_rare_fields_;
  return copy;
}

std::string_view EventWire::rare_text(const Event& event, EventField field) {
  std::string_view text;
  for_each_rare(event, text_key(field), [&](WireReader& reader) { text = read_text(reader); });
  return text;
}

std::uint32_t EventWire::stated_version(const Event& event) {
  std::uint32_t version = 0;
  for_each_rare(event, integer_key(version_field),
                [&](WireReader& reader) { version = reader.get_uint32(); });
  return version;
}

Event with_envelope(const Event& event, const Envelope& envelope) {
  if (EventWire::payload_field(event) == data_field) {
    return Event(envelope, Bytes{event.content_type(), event.payload_bytes()});
  }
  return Event(envelope, Json{event.payload_json()});
}

Event::Event(const Envelope& envelope, const Payload& payload) {
  const Event borrowed = EventWire::encode(envelope, payload, Destination::anywhere);
  *this = borrowed;
}

Event::Event(const Event& other) {
  auto bytes = std::make_unique_for_overwrite<char[]>(other.wire_.size());  // NOLINT(*-c-arrays)
  other.wire_.copy(bytes.get(), other.wire_.size());
  *this = EventWire::view({bytes.get(), other.wire_.size()});
  owned_ = std::move(bytes);
}

Event& Event::operator=(const Event& other) {
  if (this != &other) *this = Event(other);
  return *this;
}

Event Event::from_protobuf(std::string_view bytes) {
  const Event unchecked = EventWire::view(bytes);
  return with_envelope(unchecked, unchecked.envelope());
}

std::string_view Event::subject() const { return EventWire::rare_text(*this, subject_field); }
std::string_view Event::category() const { return EventWire::rare_text(*this, category_field); }
std::string_view Event::summary() const { return EventWire::rare_text(*this, summary_field); }
std::uint32_t Event::version() const { return std::max(EventWire::stated_version(*this), 1U); }

std::string_view Event::content_type() const {
  return payload_field_ == data_field ? EventWire::rare_text(*this, content_type_field) : "";
}

std::string_view Event::payload_bytes() const {
  return payload_field_ == data_field ? payload_ : "";
}

TextMap Event::metadata() const {
  TextMap map;
  for_each_rare(*this, text_key(metadata_field),
                [&](WireReader& reader) { read_map_entry(reader, map); });
  return map;
}

Envelope Event::envelope() const {
  return {id_,       type_,      tenant_,   source_, time_,
          subject(), category(), summary(), EventWire::stated_version(*this),
          metadata()};
}

std::string Event::payload_json() const {
  std::string text;
  append_payload_json(text, *this);
  return text;
}

void Event::decode_catalog(std::size_t index, void* value) const {
  const PayloadCodec& codec = payload_codec(index);
  if (payload_field_ == first_typed_field + index) {
    codec.from_wire(payload_, value);
  } else if (payload_field_ == json_field) {
    codec.from_json(payload_, value);
  } else {
    refuse("the payload on {} is not a {}", type_, codec.spec->name);
  }
}

std::string Event::natural_key() const {
  std::string key = fmt::format("{}\n{}\n", tenant_, type_);
  const ChannelSpec* channel = find_channel(type_);
  if (channel == nullptr || !payload_codec(*channel->payload).append_natural_key(key, *this)) {
    key += id_;
  }
  return key;
}

}  // namespace busway
