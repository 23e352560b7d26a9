#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <busway/text_map.h>

#include "base/text.h"

namespace busway {

/// Throws unless the text is one JSON value within the depth limit; `what` names it in the message.
/// Returns it without white space, in memory that this thread's next call of any of these three
/// reuses.
std::string_view compact_json(std::string_view what, std::string_view text);

/// The same for a whole event, which nests one level deeper than its payload.
std::string_view compact_event_json(std::string_view what, std::string_view text);

/// The same for text that is known to be valid.
std::string_view minify_json(std::string_view text);

/// The text of an object's member, with its numbers as they are written. Empty when the member is
/// absent. Throws Error when the text is not an object.
std::string json_member_text(std::string_view what, std::string_view object, std::string_view key);

/// The top bit is set in the first byte of the word that a JSON string must escape, and in none
/// before it.
[[gnu::always_inline]] inline std::uint64_t json_specials(std::uint64_t word) {
  using detail::in_every_byte;
  const auto below = [](std::uint64_t bytes, std::uint8_t limit) {
    return (bytes - in_every_byte(limit)) & ~bytes;
  };
  return (below(word, 0x20) | below(word ^ in_every_byte('"'), 1) |
          below(word ^ in_every_byte('\\'), 1)) &
         in_every_byte(0x80);
}

inline constexpr std::size_t longest_json_escape = 6;
/// What Busway writes as a backslash and a letter, and those letters.
inline constexpr std::string_view escaped_by_letter = "\"\\\n\r\t";
inline constexpr std::string_view escape_letters = "\"\\nrt";

namespace detail {
char* write_escaped(char* out, std::string_view text);
}

/// Writes the text in quotes, into memory that has room whatever is escaped. Returns the end.
[[gnu::always_inline]] inline char* write_json_string(char* out, std::string_view text) {
  *out++ = '"';
  if (detail::fold_words(text, json_specials) == 0) [[likely]] {
    copy_bytes(text, out);
    out += text.size();
  } else {
    out = detail::write_escaped(out, text);
  }
  *out++ = '"';
  return out;
}

void append_json_string(std::string& out, std::string_view text);
void append_json_integer(std::string& out, std::int64_t value);
void append_json_map(std::string& out, const TextMap& map);

/// Starts a member of the object that `out` is inside of. The key needs no escaping.
inline std::string& append_json_key(std::string& out, std::string_view key) {
  out += out.back() == '{' ? "\"" : ",\"";
  return out.append(key).append("\":");
}

}  // namespace busway
