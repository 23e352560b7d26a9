// The members of Event that only read its encoded form. Those that need the catalog, such as its
// constructor, are in bus/catalog and bus/encoding.

#include <algorithm>
#include <utility>

#include <busway/event.h>

#include "bus/event/event_access.h"
#include "bus/event/wire_reader.h"

namespace busway {
namespace {

template <class Function>
void for_each_rare(const Event& event, std::uint32_t key, Function read) {
  if (!EventAccess::has_rare_fields(event)) return;
  for (WireReader reader(EventAccess::rare_fields(event)); !reader.at_end();) {
    if (const std::uint32_t found = reader.key(); found == key) {
      read(reader);
    } else {
      reader.skip(found);
    }
  }
}

std::string_view wire_without_origin(const Event& event) {
  const std::string_view wire = event.protobuf();
  if (event.origin() == Origin::envelope) return wire;
  return wire.substr(0, wire.size() - origin_field_bytes);
}

}  // namespace

std::string_view EventAccess::rare_text(const Event& event, EventField field) {
  std::string_view text;
  for_each_rare(event, text_key(field), [&](WireReader& reader) { text = reader.text(); });
  return text;
}

bool EventAccess::has_metadata(const Event& event, std::string_view name) {
  bool is_found = false;
  for_each_rare(event, text_key(metadata_field), [&](WireReader& reader) {
    is_found = reader.map_entry().first == name || is_found;
  });
  return is_found;
}

std::uint32_t EventAccess::stated_version(const Event& event) {
  std::uint32_t version = 0;
  for_each_rare(event, integer_key(version_field), [&](WireReader& reader) {
    version = static_cast<std::uint32_t>(reader.integer());
  });
  return version;
}

bool EventAccess::is_logged(const Event& event) {
  bool logged = false;
  for_each_rare(event, integer_key(logged_field),
                [&](WireReader& reader) { logged = reader.integer() != 0; });
  return logged;
}

Event::Event(const Event& other) {
  auto bytes = std::make_unique_for_overwrite<char[]>(other.wire_.size());  // NOLINT(*-c-arrays)
  other.wire_.copy(bytes.get(), other.wire_.size());
  *this = EventAccess::view({bytes.get(), other.wire_.size()});
  owned_ = std::move(bytes);
}

Event& Event::operator=(const Event& other) {
  if (this != &other) *this = Event(other);
  return *this;
}

std::string_view Event::subject() const { return EventAccess::rare_text(*this, subject_field); }
std::string_view Event::category() const { return EventAccess::rare_text(*this, category_field); }
std::string_view Event::summary() const { return EventAccess::rare_text(*this, summary_field); }
std::uint32_t Event::version() const { return std::max(EventAccess::stated_version(*this), 1U); }

std::string_view Event::content_type() const {
  return payload_field_ == data_field ? EventAccess::rare_text(*this, content_type_field) : "";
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
    origin = static_cast<Origin>(std::min(reader.integer(), newest));
  });
  return origin;
}

Envelope Event::envelope() const {
  return {id_,        type_,     tenant_,
          source_,    time_,     subject(),
          category(), summary(), EventAccess::stated_version(*this),
          metadata(), origin()};
}

bool Event::operator==(const Event& other) const {
  return wire_without_origin(*this) == wire_without_origin(other);
}

}  // namespace busway
