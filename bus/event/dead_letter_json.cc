#include "bus/event/dead_letter_json.h"

#include <busway/error.h>

#include "base/text.h"
#include "bus/event/json_text.h"

namespace busway {

std::string dead_letter_json(const DeadLetter& letter, bool with_content) {
  std::string out = "{";
  const auto text = [&](std::string_view key, std::string_view value) {
    append_json_string(append_json_key(out, key), value);
  };
  append_json_integer(append_json_key(out, "id"), static_cast<std::int64_t>(letter.id));
  text("subscriber", letter.subscriber);
  text("reason", letter.reason);
  text("original_subject", printable(letter.original_subject, 1024));
  append_json_integer(append_json_key(out, "attempts"), letter.attempts);
  text("first_failure", letter.first_failure.to_string());
  text("last_failure", letter.last_failure.to_string());
  if (!with_content) return out + '}';
  if (!letter.event) {
    text("unreadable", base64_encode(letter.unreadable));
    return out + '}';
  }
  try {
    const std::string envelope = letter.event->to_json();
    append_json_key(out, "event") += envelope;
  } catch (const Error&) {
    // A corrupt typed payload, which is likely why it is here.
    text("unreadable", base64_encode(letter.event->protobuf()));
  }
  return out + '}';
}

}  // namespace busway
