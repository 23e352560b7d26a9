#include <array>
#include <cstring>

#include <busway/event.h>

#include "base/fail.h"
#include "bus/catalog/payload_codec.h"
#include "bus/event/event_json.h"
#include "bus/event/event_wire.h"
#include "bus/event/wire_reader.h"
#include "bus/event/wire_writer.h"

namespace busway {
namespace {

template <class Function>
void for_each_rare(const Event& event, std::uint32_t key, Function read) {
  if (!EventWire::has_rare_fields(event)) return;
  for (WireReader reader(event.protobuf()); !reader.at_end();) {
    if (const std::uint32_t found = reader.key(); found == key) {
      read(reader);
    } else {
      reader.skip(found);
    }
  }
}

bool is_payload(std::uint32_t key) {
  return (key & 7U) == bytes_type && key >= text_key(json_field) &&
         key <= text_key(last_typed_field);
}

}  // namespace

void EventWire::read_other_fields(WireReader reader, Event& event) {
  while (!reader.at_end()) {
    const std::uint32_t key = reader.key();
    if (key == text_key(id_field)) {
      event.id_ = reader.text();
    } else if (key == text_key(type_field)) {
      event.type_ = reader.text();
    } else if (key == text_key(tenant_field)) {
      event.tenant_ = reader.text();
    } else if (key == text_key(source_field)) {
      event.source_ = reader.text();
    } else if (key == text_key(time_field)) {
      event.time_ = reader.time();
    } else if (is_payload(key)) {
      event.payload_field_ = static_cast<std::uint8_t>(key >> 3U);
      event.payload_ = reader.text();
    } else if (key == text_key(metadata_field)) {
      // Checked now, so that no accessor can meet bad bytes later.
      for (WireReader entry(reader.text()); !entry.at_end();) entry.skip(entry.key());
      event.has_rare_fields_ = true;
    } else {
      reader.skip(key);
      event.has_rare_fields_ = true;
    }
  }
}

void EventWire::point_at(std::string_view wire, Event& event) {
  WireReader reader(wire);
  const auto text = [&](EventField field) __attribute__((always_inline)) {
    return __builtin_expect(reader.take(text_key(field)), 1) ? reader.text() : std::string_view();
  };
  event.wire_ = wire;
  event.id_ = text(id_field);
  event.type_ = text(type_field);
  event.tenant_ = text(tenant_field);
  event.source_ = text(source_field);
  event.time_ = reader.take(text_key(time_field)) ? reader.time() : Time();
  event.has_rare_fields_ = false;
  event.payload_field_ = json_field;
  if (WireReader ahead = reader; !ahead.at_end()) [[likely]] {
    if (const std::uint32_t key = ahead.key(); is_payload(key)) [[likely]] {
      event.payload_field_ = static_cast<std::uint8_t>(key >> 3U);
      event.payload_ = ahead.text();
      if (!ahead.at_end()) read_other_fields(ahead, event);
      return;
    }
  }
  event.payload_ = "null";
  read_other_fields(reader, event);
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
  for_each_rare(event, text_key(field), [&](WireReader& reader) { text = reader.text(); });
  return text;
}

std::uint32_t EventWire::stated_version(const Event& event) {
  std::uint32_t version = 0;
  for_each_rare(event, integer_key(version_field), [&](WireReader& reader) {
    version = static_cast<std::uint32_t>(reader.integer());
  });
  return version;
}

bool EventWire::is_logged(const Event& event) {
  bool logged = false;
  for_each_rare(event, integer_key(logged_field),
                [&](WireReader& reader) { logged = reader.integer() != 0; });
  return logged;
}

Event EventWire::marked_as_logged(const Event& event) {
  std::array<char, 8> field{};
  char* end = write_varint(write_varint(field.data(), integer_key(logged_field)), 1);
  return own(view(std::string(event.wire_).append(field.data(), end)));
}

Event with_envelope(const Event& event, const Envelope& envelope, Destination destination) {
  const auto with = [&](const Payload& payload) {
    return EventWire::own(EventWire::encode(envelope, payload, destination));
  };
  if (EventWire::payload_field(event) == data_field) {
    return with(Bytes{event.content_type(), event.payload_bytes()});
  }
  return with(Json{event.payload_json()});
}

Event::Event(const Envelope& envelope, const Payload& payload)
    : Event(EventWire::own(EventWire::encode(envelope, payload, Destination::anywhere))) {}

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
                [&](WireReader& reader) { reader.map_entry(map); });
  return map;
}

Envelope Event::envelope() const {
  return {id_,        type_,     tenant_,
          source_,    time_,     subject(),
          category(), summary(), EventWire::stated_version(*this),
          metadata()};
}

std::string Event::payload_json() const {
  std::string text;
  append_payload_json(text, *this);
  return text;
}

void Event::decode_catalog(std::size_t index, void* value) const {
  const PayloadCodec& codec = payload_codec(index);
  if (payload_field_ == first_typed_field + index) [[likely]] {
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
