#include "bus/event/json_text.h"

#include <fmt/format.h>

#include "base/per_thread.h"
#include "base/text.h"
#include "bus/event/json_reader.h"
#include "bus/event/json_scanner.h"
#include "bus/event/json_string.h"

namespace busway {
namespace {

std::string_view compact_json_at_depth(std::string_view what, std::string_view text, int depth) {
  CheckingVisitor visitor;
  if (JsonScanner scanner(text, visitor);
      text.size() <= max_json_text_bytes && scanner.scan() && is_utf8(text))
    return scanner.has_spaces() ? minify_json(text) : text;
  // JsonReader says what is wrong, and decides the rare cases that the scanner leaves open.
  auto& reader = per_thread<JsonReader, struct Compacting>();
  reader.read(what, text, [&](JsonValue value) { check_json(value, depth); });
  return minify_json(text);
}

}  // namespace

char* detail::write_escaped(char* out, std::string_view text) {
  for (const char c : text) {
    if (static_cast<unsigned char>(c) >= 0x20 && c != '"' && c != '\\') {
      *out++ = c;
    } else if (const std::size_t found = escaped_by_letter.find(c);
               found != std::string_view::npos) {
      *out++ = '\\';
      *out++ = escape_letters[found];
    } else {
      out = fmt::format_to(out, "\\u{:04x}", static_cast<int>(c));
    }
  }
  return out;
}

std::string_view compact_json(std::string_view what, std::string_view text) {
  return compact_json_at_depth(what, text, 0);
}

std::string_view compact_event_json(std::string_view what, std::string_view text) {
  return compact_json_at_depth(what, text, -1);
}

std::string json_member_text(std::string_view what, std::string_view object, std::string_view key) {
  std::string text;
  JsonReader().read_object(what, object, [&](std::string_view name, JsonValue member) {
    if (name == key) text = skip_json(member);
  });
  return text;
}

std::string_view minify_json(std::string_view text) {
  auto& compact = per_thread<std::string, struct Minified>();
  // The minifier writes whole blocks, so it may write past the end of its result.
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
  if (detail::fold_words(text, json_specials) == 0) {
    ((out += '"') += text) += '"';
    return;
  }
  const std::size_t start = out.size();
  out.resize(start + longest_json_escape * text.size() + 2);
  out.resize(static_cast<std::size_t>(write_json_string(&out[start], text) - out.data()));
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
