#include <busway/error.h>

#include "base/text.h"
#include "bus/encoding/json_envelope.h"
#include "bus/event/json_text.h"

namespace busway {

std::string dead_letter_json(const DeadLetter& dead_letter, bool with_content) {
  std::string out = "{";
  const auto text = [&](std::string_view key, std::string_view value) {
    append_json_string(append_json_key(out, key), value);
  };
  append_json_integer(append_json_key(out, "id"), static_cast<std::int64_t>(dead_letter.id));
  text("subscriber", dead_letter.subscriber);
  text("reason", dead_letter.reason);
  text("original_subject", printable(dead_letter.original_subject, 1024));
  append_json_integer(append_json_key(out, "attempts"), dead_letter.attempts);
  text("first_failure", dead_letter.first_failure.to_string());
  text("last_failure", dead_letter.last_failure.to_string());
  if (!with_content) return out + '}';
  if (!dead_letter.event) {
    text("unreadable", base64_encode(dead_letter.unreadable));
    return out + '}';
  }
  try {
    const std::string envelope = dead_letter.event->to_json();
    append_json_key(out, "event") += envelope;
  } catch (const Error&) {
    // The typed payload is corrupt, which is probably why the event became a dead letter.
    text("unreadable", base64_encode(dead_letter.event->protobuf()));
  }
  return out + '}';
}

}  // namespace busway
