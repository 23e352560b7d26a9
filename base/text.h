#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"

namespace busway {

inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

namespace detail {

constexpr std::uint64_t in_every_byte(std::uint8_t value) { return 0x0101010101010101U * value; }

// Applies `test` to the text eight bytes at a time, and ORs the results. A byte may be tested
// twice, but no padding is ever tested.
template <class Test>
[[gnu::always_inline]] inline std::uint64_t fold_words(std::string_view text, Test test) {
  const char* data = text.data();
  const std::size_t size = text.size();
  if (size >= 8) {
    std::uint64_t result = test(load<std::uint64_t>(data + size - 8));
    for (std::size_t i = 0; i + 8 < size; i += 8) result |= test(load<std::uint64_t>(data + i));
    return result;
  }
  if (size >= 4) {
    return test(load<std::uint32_t>(data) | std::uint64_t{load<std::uint32_t>(data + size - 4)}
                                                << 32U);
  }
  std::uint64_t result = 0;
  for (const char c : text) result |= test(in_every_byte(static_cast<std::uint8_t>(c)));
  return result;
}

bool is_utf8_slow_path(std::string_view text);
bool is_label_slow_path(std::string_view text);

}  // namespace detail

[[gnu::always_inline]] inline bool is_utf8(std::string_view text) {
  const auto bits = [](std::uint64_t word) { return word; };
  return (text.size() <= 64 &&
          (detail::fold_words(text, bits) & detail::in_every_byte(0x80)) == 0) ||
         detail::is_utf8_slow_path(text);
}

[[gnu::always_inline]] inline bool is_printable_ascii(std::string_view text) {
  const auto outside_printable_ascii = [](std::uint64_t word) {
    return word | (word - detail::in_every_byte(0x20)) | (word + detail::in_every_byte(1));
  };
  return (detail::fold_words(text, outside_printable_ascii) & detail::in_every_byte(0x80)) == 0;
}

/// Whether the text is UTF-8 without control characters.
[[gnu::always_inline]] inline bool is_label(std::string_view text) {
  return is_printable_ascii(text) || detail::is_label_slow_path(text);
}

constexpr std::string_view without_byte_order_mark(std::string_view text) {
  return text.substr(text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
}

/// Returns nothing unless the whole text is a decimal number that fits the type.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) return {};
  return number;
}

constexpr char lower_case(char c) {
  return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
}
constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_lower_or_digit(char c) { return (c >= 'a' && c <= 'z') || is_digit(c); }

std::string lower_case(std::string_view text);

inline bool equal_ignoring_case(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, [](char x, char y) { return lower_case(x) == lower_case(y); });
}

inline bool is_space(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; }

/// Removes spaces, tabs and line ends from both ends.
constexpr std::string_view trim(std::string_view text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

/// Removes and returns what comes before the first separator, or the whole text if it has none.
constexpr std::string_view take_until(std::string_view& text, char separator) {
  const std::size_t end = std::min(text.find(separator), text.size());
  const std::string_view head = text.substr(0, end);
  text.remove_prefix(std::min(end + 1, text.size()));
  return head;
}

/// Returns the pieces between separators, empty ones included.
std::vector<std::string_view> split(std::string_view text, char separator);

/// Returns text that is safe on a terminal and in a log: valid UTF-8, on one line, cut at
/// `max_bytes`.
std::string printable(std::string_view text, std::size_t max_bytes = 200);

/// Like `printable`, but in double quotes. Use it to show a user's text in a message.
std::string quote(std::string_view text);

/// Replaces each byte for which `keep` is false with the marker and two hex digits.
std::string escape(std::string_view text, char marker, bool (*keep)(char));
/// Reverses `escape`. A marker without two hex digits after it stands for itself.
std::string unescape(std::string_view text, char marker);

std::string base64_encode(std::string_view bytes);
/// Returns nothing unless the text is standard, padded base64.
std::optional<std::string> base64_decode(std::string_view text);

/// Lets a hash table of strings be searched with a view.
struct TextHash : std::hash<std::string_view> {
  using is_transparent = void;
};

}  // namespace busway
