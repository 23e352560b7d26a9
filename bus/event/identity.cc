#include "bus/event/identity.h"

#include <utility>

#include "base/uuid.h"
#include "bus/event/event_wire.h"

namespace busway {

void adopt_unique_id(Envelope& envelope, std::string& storage) {
  if (std::exchange(envelope.origin, Origin::envelope) == Origin::envelope) return;
  if (own_id_of(envelope)) return;
  envelope.metadata[std::string(own_id_note)] = envelope.id;
  storage = derived_uuid({envelope.source, envelope.id});
  envelope.id = storage;
}

Event with_unique_id(const Event& event) {
  Envelope envelope = event.envelope();
  std::string id;
  adopt_unique_id(envelope, id);
  return with_envelope(event, envelope, Destination::log);
}

std::optional<std::string> own_id_of(const Envelope& envelope) {
  const auto note = envelope.metadata.find(own_id_note);
  if (note == envelope.metadata.end() || note->second.empty() ||
      derived_uuid({envelope.source, note->second}) != envelope.id) {
    return {};
  }
  return note->second;
}

}  // namespace busway
