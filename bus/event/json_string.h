#pragma once

#include <cstdint>
#include <string_view>

#include "base/text.h"

// Escaping of JSON strings, inline for the payload codecs.
namespace busway {

/// Tests eight bytes at once. In the result, the top bit is set in the first byte that a JSON
/// string must escape, and in no byte before it. The result is 0 if there is no such byte.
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
/// The characters that Busway escapes as a backslash and a letter, and the matching letters.
inline constexpr std::string_view escaped_by_letter = "\"\\\n\r\t";
inline constexpr std::string_view escape_letters = "\"\\nrt";

namespace detail {
char* write_escaped(char* out, std::string_view text);
}

/// Writes the text in quotes and returns the end. `out` must have space for the quotes and for
/// longest_json_escape bytes for each byte of text.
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

}  // namespace busway
