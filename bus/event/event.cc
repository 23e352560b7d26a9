#include <array>
#include <cstring>
#include <utility>

#include <busway/event.h>

#include "base/fail.h"
#include "bus/catalog/payload_codec.h"
#include "bus/event/event_json.h"
#include "bus/event/event_wire.h"
#include "bus/event/identity.h"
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

// The keys and sizes of four texts, the time and the payload, and the time itself.
constexpr std::size_t least_around_texts = 6 * 2 + time_bytes;
constexpr std::uint32_t time_start = text_key(time_field) | time_bytes << 8U | seconds_key << 16U;

bool is_payload(std::uint32_t key) {
  return (key & 7U) == bytes_type && key >= text_key(json_field) &&
         key <= text_key(last_typed_field);
}

std::string_view wire_without_origin(const Event& event) {
  const std::string_view wire = event.protobuf();
  if (event.origin() == Origin::envelope) return wire;
  return wire.substr(0, wire.size() - origin_field_bytes);
}

}  // namespace

[[gnu::noinline]] void EventWire::read_other_fields(WireReader reader, Event& event) {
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

[[gnu::noinline]] void EventWire::point_at(std::string_view wire, Event& event) {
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

// Reading a field needs the size of the one before. Guessed sizes can all be checked at once.
void EventWire::point_like(const Event& model, std::string_view wire, Event& event) {
  const std::array sizes{model.id_.size(), model.type_.size(), model.tenant_.size(),
                         model.source_.size()};
  const char* next = wire.data();
  const auto text = [&](EventField field, std::string_view& value) __attribute__((always_inline)) {
    const std::size_t size = sizes[field - id_field];
    value = {next + 2, size};
    return load<std::uint16_t>(std::exchange(next, value.end())) == (text_key(field) | size << 8U);
  };
  if ((sizes[0] | sizes[1] | sizes[2] | sizes[3]) >= 0x80 ||
      wire.size() < sizes[0] + sizes[1] + sizes[2] + sizes[3] + least_around_texts ||
      !text(id_field, event.id_) || !text(type_field, event.type_) ||
      !text(tenant_field, event.tenant_) || !text(source_field, event.source_) ||
      (load<std::uint32_t>(next) & 0xFF'FFFFU) != time_start || next[11] != nanos_key ||
      !is_payload(load<std::uint8_t>(next + 16))) [[unlikely]] {
    point_at(wire, event);
    return;
  }
  event.wire_ = wire;
  event.time_ = {load<std::int64_t>(next + 3), load<std::uint32_t>(next + 12)};
  event.has_rare_fields_ = false;
  event.payload_field_ = load<std::uint8_t>(next + 16) >> 3U;
  WireReader reader({next + 17, wire.end()});
  event.payload_ = reader.text();
  if (!reader.at_end()) [[unlikely]]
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

Origin Event::origin() const {
  Origin origin = Origin::envelope;
  for_each_rare(*this, integer_key(origin_field), [&](WireReader& reader) {
    const auto newest = static_cast<std::uint64_t>(Origin::cloudevent_without_time);
    origin = static_cast<Origin>(std::min(static_cast<std::uint64_t>(reader.integer()), newest));
  });
  return origin;
}

Envelope Event::envelope() const {
  return {id_,        type_,     tenant_,
          source_,    time_,     subject(),
          category(), summary(), EventWire::stated_version(*this),
          metadata(), origin()};
}

bool Event::operator==(const Event& other) const {
  return wire_without_origin(*this) == wire_without_origin(other);
}

std::string Event::unique_id() const {
  if (origin() == Origin::envelope) return std::string(id_);
  Envelope changed = envelope();
  std::string storage;
  adopt_unique_id(changed, storage);
  return std::string(changed.id);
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
    key += unique_id();
  }
  return key;
}

}  // namespace busway
