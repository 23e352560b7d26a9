#include "eventing/log/notes.h"

#include <busway/cloudevents.h>

#include "base/uuid.h"
#include "bus/event/event_wire.h"

namespace busway::eventing {

std::string as_cloudevent(const Entry& entry) {
  Envelope envelope = entry.event().envelope();
  const auto note = envelope.metadata.find(own_id_note);
  std::string text;
  if (note != envelope.metadata.end() &&
      derived_uuid({envelope.source, note->second}) == envelope.id) {
    const std::string own_id = std::move(envelope.metadata.extract(note).mapped());
    envelope.id = own_id;
    text = cloudevents::to_json(with_envelope(entry.event(), envelope, Destination::log));
  } else {
    text = cloudevents::to_json(entry.event());
  }
  if (envelope.metadata.contains("sequence")) return text;
  // Added to the text, since the event itself may be at its limit. The extension is a string.
  text.pop_back();
  return text + fmt::format(R"(,"sequence":"{}"}})", entry.seq);
}

bool is_traceparent(std::string_view text) {
  constexpr std::string_view shape = "00-00000000000000000000000000000000-0000000000000000-00";
  return std::ranges::equal(text, shape, [](char c, char wanted) {
    return wanted == '-' ? c == '-' : is_digit(c) || (c >= 'a' && c <= 'f');
  });
}

}  // namespace busway::eventing
