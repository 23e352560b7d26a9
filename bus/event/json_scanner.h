#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

#include <busway/event.h>
#include <busway/json_node.h>

#include "base/text.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

// NOLINTBEGIN(misc-no-recursion): the depth is limited
namespace busway {

/// Checks the grammar of a JSON text in one pass, and tells a visitor what it finds. It leaves two
/// things to the visitor: whether the text is UTF-8, and what follows a backslash.
///
/// Why not simdjson: on an event of a few hundred bytes this takes a third of the time, because it
/// converts and copies nothing, and it accepts numbers of any size.
///
/// A visitor has these members:
///
///   bool escape(std::string_view rest)   // From after a backslash. False stops the scan.
///   std::string_view string(std::string_view quoted, bool has_escapes)   // Returns its text.
///   void scalar(JsonKind, std::string_view key, std::string_view text, std::string_view source)
///   std::size_t open(JsonKind, std::string_view key)   // The result is given to `close`.
///   void close(std::size_t opened, std::uint32_t size, std::string_view source)
template <class Visitor>
class JsonScanner {
 public:
  JsonScanner(std::string_view text, Visitor& visitor)
      : begin_(text.begin()), end_(text.end()), visitor_(visitor) {}

  /// Returns false unless the text is one value, within the depth limit.
  bool scan() {
    const char* next = scan_value(skip_spaces(begin_), {}, 0);
    return next != nullptr && skip_spaces(next) == end_;
  }
  [[nodiscard]] bool has_spaces() const { return has_spaces_; }

 private:
  using JsonKind = detail::JsonKind;

  // Each function takes the position at which it starts. It returns the position after what it has
  // read, or null on a fault.

  [[gnu::always_inline]] [[nodiscard]] char peek(const char* position) const {
    return position == end_ ? '\0' : *position;
  }

  [[gnu::always_inline]] const char* skip_spaces(const char* next) {
    if (peek(next) > ' ') [[likely]]
      return next;
    for (; is_space(peek(next)); ++next) has_spaces_ = true;
    return next;
  }

  [[gnu::always_inline]] const char* scan_value(const char* start, std::string_view key,
                                                int depth) {
    const char first = peek(start);
    if (first == '"') {
      std::string_view text;
      const char* next = scan_string(start, text);
      if (next != nullptr) visitor_.scalar(JsonKind::string, key, text, {start, next});
      return next;
    }
    if (first == '{') return scan_container<JsonKind::object>(start, key, depth);
    if (first == '[') return scan_container<JsonKind::array>(start, key, depth);
    const char* next = first <= '9' ? scan_number(start) : scan_word(start);
    if (next == nullptr) return nullptr;
    const JsonKind word = first == 'n' ? JsonKind::null : JsonKind::boolean;
    visitor_.scalar(first <= '9' ? JsonKind::number : word, key, {start, next}, {start, next});
    return next;
  }

  template <JsonKind Kind>
  [[gnu::noinline]] const char* scan_container(const char* start, std::string_view key, int depth) {
    constexpr char bracket = Kind == JsonKind::object ? '}' : ']';
    if (depth == max_json_depth) return nullptr;
    const std::size_t opened = visitor_.open(Kind, key);
    std::uint32_t size = 0;
    const char* next = skip_spaces(start + 1);
    for (bool has_more = peek(next) != bracket; has_more; ++size) {
      std::string_view name;  // NOLINT(misc-const-correctness): only in an array is it unchanged
      if constexpr (Kind == JsonKind::object) next = scan_key(next, name);
      if (next != nullptr) next = scan_value(next, name, depth + 1);
      if (next == nullptr) return nullptr;
      next = skip_spaces(next);
      has_more = peek(next) == ',';
      if (has_more) next = skip_spaces(next + 1);
    }
    if (peek(next) != bracket) return nullptr;
    visitor_.close(opened, size, {start, next + 1});
    return next + 1;
  }

  [[gnu::always_inline]] const char* scan_key(const char* start, std::string_view& name) {
    const char* next = peek(start) == '"' ? scan_string(start, name) : nullptr;
    if (next == nullptr) return nullptr;
    next = skip_spaces(next);
    return peek(next) == ':' ? skip_spaces(next + 1) : nullptr;
  }

  // Stops at a quote, a backslash, a control character or the end.
  [[gnu::always_inline]] const char* skip_plain_text(const char* next) const {
#ifdef __SSE2__
    // NOLINTBEGIN(portability-simd-intrinsics)
    for (; end_ - next >= 16; next += 16) {
      const auto bytes = load<__m128i>(next);
      const auto equal = [&](__m128i other) { return _mm_cmpeq_epi8(bytes, other); };
      const unsigned stops =
          _mm_movemask_epi8(equal(_mm_set1_epi8('"')) | equal(_mm_set1_epi8('\\')) |
                            equal(_mm_min_epu8(bytes, _mm_set1_epi8(0x1F))));
      if (stops != 0) return next + std::countr_zero(stops);
    }
    // NOLINTEND(portability-simd-intrinsics)
#endif
    while (static_cast<unsigned char>(peek(next)) >= ' ' && *next != '"' && *next != '\\') ++next;
    return next;
  }

  [[gnu::always_inline]] const char* scan_string(const char* start, std::string_view& text) {
    const char* next = skip_plain_text(start + 1);
    const bool has_escapes = peek(next) != '"';
    if (has_escapes) [[unlikely]] {
      next = skip_escapes(next);
      if (next == nullptr) return nullptr;
    }
    text = visitor_.string({start, next + 1}, has_escapes);
    return next + 1;
  }

  [[gnu::noinline]] const char* skip_escapes(const char* next) {
    while (peek(next) == '\\') {
      if (next + 1 == end_ || !visitor_.escape({next + 1, end_})) return nullptr;
      next = skip_plain_text(next + 2);
    }
    return peek(next) == '"' ? next : nullptr;
  }

  [[gnu::always_inline]] const char* scan_digits(const char* next) const {
    if (!is_digit(peek(next))) return nullptr;
    while (is_digit(peek(++next))) {
    }
    return next;
  }

  [[gnu::always_inline]] const char* scan_number(const char* next) const {
    if (peek(next) == '-') ++next;
    next = peek(next) == '0' ? next + 1 : scan_digits(next);
    if (next != nullptr && peek(next) == '.') next = scan_digits(next + 1);
    if (next == nullptr || lower_case(peek(next)) != 'e') return next;
    ++next;
    return scan_digits(peek(next) == '+' || peek(next) == '-' ? next + 1 : next);
  }

  const char* scan_word(const char* start) const {
    const std::string_view rest(start, end_);
    if (rest.starts_with("true") || rest.starts_with("null")) return start + 4;
    return rest.starts_with("false") ? start + 5 : nullptr;
  }

  const char* const begin_;
  const char* const end_;
  Visitor& visitor_;
  bool has_spaces_ = false;
};

/// A visitor for checking a text and nothing else. It stops at an escaped surrogate, which is valid
/// only as half of a pair.
struct CheckingVisitor {
  static bool escape(std::string_view rest) {
    if (rest[0] != 'u') return std::string_view(R"("\/bfnrt)").contains(rest[0]);
    const std::string_view digits = rest.substr(1, 4);
    std::uint16_t code = 0;
    return digits.size() == 4 &&
           std::from_chars(digits.begin(), digits.end(), code, 16).ptr == digits.end() &&
           (code < 0xD800 || code > 0xDFFF);
  }
  static std::string_view string(std::string_view /*quoted*/, bool /*has_escapes*/) { return {}; }
  static void scalar(detail::JsonKind /*kind*/, std::string_view /*key*/, std::string_view /*text*/,
                     std::string_view /*source*/) {}
  static std::size_t open(detail::JsonKind /*kind*/, std::string_view /*key*/) { return 0; }
  static void close(std::size_t /*opened*/, std::uint32_t /*size*/, std::string_view /*source*/) {}
};

}  // namespace busway
// NOLINTEND(misc-no-recursion)
