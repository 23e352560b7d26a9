#include "bus/encoding/unique_id.h"

#include <fmt/format.h>

#include <utility>

#include "base/uuid.h"
#include "bus/catalog/payload_codec.h"
#include "bus/encoding/encode.h"

namespace busway {

void adopt_unique_id(Envelope& envelope, std::string& storage) {
  if (std::exchange(envelope.origin, Origin::envelope) == Origin::envelope) return;
  if (original_id_of(envelope)) return;
  envelope.metadata[std::string(original_id_key)] = envelope.id;
  storage = derived_uuid({envelope.source, envelope.id});
  envelope.id = storage;
}

Event with_unique_id(const Event& event) {
  Envelope envelope = event.envelope();
  std::string id;
  adopt_unique_id(envelope, id);
  return with_envelope(event, envelope, Destination::log);
}

std::optional<std::string> original_id_of(const Envelope& envelope) {
  const auto entry = envelope.metadata.find(original_id_key);
  if (entry == envelope.metadata.end() || entry->second.empty() ||
      derived_uuid({envelope.source, entry->second}) != envelope.id) {
    return {};
  }
  return entry->second;
}

std::string Event::unique_id() const {
  if (origin() == Origin::envelope) return std::string(id_);
  Envelope changed = envelope();
  std::string storage;
  adopt_unique_id(changed, storage);
  return std::string(changed.id);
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
