#include "bus/event/event_access.h"

#include <array>
#include <utility>

#include "bus/event/wire_reader.h"

namespace busway {
namespace {

// The fewest bytes that an event has besides its texts: a key and a size for each of the four
// texts, the time and the payload, and the time's value.
constexpr std::size_t least_around_texts = 6 * 2 + time_bytes;
constexpr std::uint32_t time_start = text_key(time_field) | time_bytes << 8U | seconds_key << 16U;

bool is_payload(std::uint32_t key) {
  return (key & 7U) == bytes_type && key >= text_key(json_field) &&
         key <= text_key(last_typed_field);
}

}  // namespace

[[gnu::noinline]] void EventAccess::read_other_fields(WireReader reader, Event& event) {
  event.rare_fields_offset_ = reader.position() - event.wire_.data();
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
      // The entry is checked now, so that no accessor can meet malformed bytes later.
      for (WireReader entry(reader.text()); !entry.at_end();) entry.skip(entry.key());
      event.has_rare_fields_ = true;
    } else {
      reader.skip(key);
      event.has_rare_fields_ = true;
    }
  }
}

[[gnu::noinline]] void EventAccess::point_at(std::string_view wire, Event& event) {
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

// Finding a field normally needs the size of the one before it, so the reads cannot overlap. With
// the sizes guessed from the model, the processor can check all of them in parallel.
void EventAccess::point_like(const Event& model, std::string_view wire, Event& event) {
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

Event EventAccess::borrow(const Event& event) {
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
  copy.rare_fields_offset_ = event.rare_fields_offset_;
  return copy;
}

}  // namespace busway
