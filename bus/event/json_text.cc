#include "bus/event/json_text.h"

#include <fmt/format.h>

#include "base/per_thread.h"
#include "base/text.h"
#include "bus/event/json_reader.h"

namespace busway {
namespace {

bool may_need_escaping(std::string_view text) {
  using detail::in_every_byte;
  const auto suspects = [](std::uint64_t word) {
    const auto below = [](std::uint64_t bytes, std::uint8_t limit) {
      return (bytes - in_every_byte(limit)) & ~bytes;
    };
    return below(word, 0x20) | below(word ^ in_every_byte('"'), 1) |
           below(word ^ in_every_byte('\\'), 1);
  };
  return (detail::fold_words(text, suspects) & in_every_byte(0x80)) != 0;
}

void append_escaped(std::string& out, char c) {
  switch (c) {
    case '"': out += "\\\""; break;
    case '\\': out += "\\\\"; break;
    case '\n': out += "\\n"; break;
    case '\r': out += "\\r"; break;
    case '\t': out += "\\t"; break;
    default:
      if (static_cast<unsigned char>(c) < 0x20) {
        out += fmt::format("\\u{:04x}", static_cast<int>(c));
      } else {
        out += c;
      }
  }
}

}  // namespace

std::string_view compact_json(std::string_view what, std::string_view text) {
  auto& reader = per_thread<JsonReader, struct Compacting>();
  reader.read(what, text, [](JsonValue value) { check_json(value); });
  return minify_json(text);
}

std::string_view minify_json(std::string_view text) {
  auto& compact = per_thread<std::string, struct Minified>();
  // The minifier writes whole blocks.
  if (compact.size() < text.size() + simdjson::SIMDJSON_PADDING) {
    compact.resize(text.size() + simdjson::SIMDJSON_PADDING);
  }
  std::size_t size = 0;
  if (simdjson::minify(text.data(), text.size(), compact.data(), size) != simdjson::SUCCESS) {
    refuse("a JSON string is not closed");
  }
  return {compact.data(), size};
}

void append_json_string(std::string& out, std::string_view text) {
  out += '"';
  if (may_need_escaping(text)) {
    for (const char c : text) append_escaped(out, c);
  } else {
    out += text;
  }
  out += '"';
}

void append_json_integer(std::string& out, std::int64_t value) {
  const fmt::format_int digits(value);
  out.append(digits.data(), digits.size());
}

void append_json_map(std::string& out, const TextMap& map) {
  out += '{';
  for (const auto& [key, value] : map) {
    if (out.back() != '{') out += ',';
    append_json_string(out, key);
    out += ':';
    append_json_string(out, value);
  }
  out += '}';
}

}  // namespace busway
