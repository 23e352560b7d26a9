#include "bus/event/json_reader.h"

#include <re2/re2.h>

#include "base/text.h"
#include "bus/event/json_scanner.h"
#include "bus/event/json_text.h"
#include "bus/event/wire_writer.h"

namespace busway {
namespace {

std::string_view token_of(JsonValue value) { return trim(value.raw_json_token()); }

// Strings must always be consumed. simdjson takes an unread string before a colon for a key, and
// then skips to the next bracket without checking anything.
void consume_string(JsonValue value) { (void)value.get_raw_json_string().value(); }

// Numbers are checked here because simdjson refuses those that fit no C++ type, although they are
// valid JSON.
bool is_json_number(std::string_view text) {
  CheckingVisitor visitor;
  return !text.empty() && (text[0] == '-' || is_digit(text[0])) &&
         JsonScanner(text, visitor).scan();
}

// Returns the first escaped UTF-16 surrogate that lacks its other half, or an empty view.
std::string_view unpaired_surrogate(std::string_view text) {
  constexpr std::size_t escape_size = 6;
  const auto is_surrogate = [&](std::size_t start, std::string_view second_digits) {
    const std::string escape = lower_case(text.substr(std::min(start, text.size()), escape_size));
    return escape.size() == escape_size && escape.starts_with("\\ud") &&
           second_digits.contains(escape[3]);
  };
  for (std::size_t i = text.find('\\'); i != std::string_view::npos; i = text.find('\\', i + 2)) {
    if (is_surrogate(i, "89ab") && is_surrogate(i + escape_size, "cdef")) {
      i += escape_size;
    } else if (is_surrogate(i, "89abcdef")) {
      return text.substr(i, escape_size);
    }
  }
  return {};
}

std::string_view likely_mistake(std::string_view text, std::string_view otherwise) {
  text = trim(text);
  if (text.starts_with('#') || text.starts_with('/')) return "JSON has no comments";
  if (text.starts_with("```")) return "a Markdown fence is around it";
  if (text.starts_with(',')) return "a comma follows a value that is not in an array";
  const std::string_view compact = minify_json(text);
  if (compact.contains(",}") || compact.contains(",]")) {
    return "a comma comes before a closing bracket";
  }
  // Python's json module writes these for such floats.
  if (RE2::PartialMatch(std::string(compact), R"((^|[:,\[])(NaN|-?Infinity)($|[,\]}]))")) {
    return "JSON has no NaN or Infinity; write null or a string";
  }
  return otherwise;
}

}  // namespace

simdjson::ondemand::document JsonReader::open(std::string_view what, std::string_view text) {
  if (text.size() > max_json_text_bytes) refuse_oversized_event();
  // simdjson has a separate API for a scalar at the root. Wrapping the text in an array avoids it.
  const std::size_t size = text.size() + 2;
  if (padded_.size() < size + simdjson::SIMDJSON_PADDING) {
    padded_.resize(size + simdjson::SIMDJSON_PADDING);
  }
  padded_[0] = '[';
  text.copy(&padded_[1], text.size());
  padded_[size - 1] = ']';
  simdjson::ondemand::document document;
  const auto error = parser_.iterate(padded_.data(), size, padded_.size()).get(document);
  if (error != simdjson::SUCCESS) refuse_syntax(what, text, error);
  return document;
}

void JsonReader::refuse_syntax(std::string_view what, std::string_view text,
                               simdjson::error_code error) {
  switch (error) {
    case simdjson::UTF8_ERROR: refuse("{} is not UTF-8", what);
    case simdjson::UNCLOSED_STRING: refuse("{} is not valid JSON: a string is not closed", what);
    case simdjson::UNESCAPED_CHARS:
      refuse("{} is not valid JSON: a string holds a raw line end or control character", what);
    case simdjson::STRING_ERROR:
      if (const std::string_view half = unpaired_surrogate(text); !half.empty()) {
        refuse(
            "{} has {}, which is half of a surrogate pair; a string was probably cut in the "
            "middle of a character",
            what, printable(half));
      }
      refuse("{} is not valid JSON: a string has a bad escape", what);
    case simdjson::NUMBER_ERROR:
      refuse("{} is not valid JSON: {}", what, likely_mistake(text, "a number is malformed"));
    default:
      refuse("{} is not valid JSON: {}", what,
             likely_mistake(text, "a comma, colon, bracket, quote or value is missing or extra"));
  }
}

std::string_view check_json(JsonValue value, int depth) {  // NOLINT(misc-no-recursion)
  const std::string_view token = token_of(value);
  const JsonType type = value.type();
  if (type == JsonType::string) {
    (void)value.get_string().value();
  } else if (type == JsonType::number) {
    if (!is_json_number(token)) throw simdjson::simdjson_error(simdjson::NUMBER_ERROR);
  } else if (type == JsonType::object || type == JsonType::array) {
    if (depth == max_json_depth) {
      fail(ErrorCode::too_large, "the JSON nests deeper than the limit of {}", max_json_depth);
    }
    if (type == JsonType::object) {
      for_each_member(value, [&](std::string_view, JsonValue member) {  // NOLINT(misc-no-recursion)
        check_json(member, depth + 1);
      });
    } else {
      for (JsonValue element : value.get_array()) check_json(element, depth + 1);
    }
    return trim({token.data(), value.current_location().value()});
  } else if (token != "true" && token != "false" && token != "null") {
    throw simdjson::simdjson_error(simdjson::TAPE_ERROR);
  }
  return token;
}

std::string_view skip_json(JsonValue value) {
  const std::string_view token = token_of(value);
  const JsonType type = value.type();
  if (type == JsonType::string) consume_string(value);
  if (type != JsonType::object && type != JsonType::array) return token;
  (void)simdjson::to_json_string(value).value();
  return trim({token.data(), value.current_location().value()});
}

bool is_blank(JsonValue value) {
  const std::string_view token = token_of(value);
  if (token != "\"\"") return token == "null";
  consume_string(value);
  return true;
}

std::optional<std::string_view> json_string(JsonValue value) {
  if (value.type().value() != JsonType::string) return {};
  return value.get_string().value();
}

std::optional<std::int64_t> json_integer(JsonValue value) {
  const std::string_view token = token_of(value);
  return is_json_number(token) ? parse_number<std::int64_t>(token) : std::nullopt;
}

std::optional<bool> json_boolean(JsonValue value) {
  const std::string_view token = token_of(value);
  if (token != "true" && token != "false") return {};
  return token == "true";
}

bool read_json_map(JsonValue value, TextMap& map) {
  if (value.type().value() != JsonType::object) return false;
  bool all_strings = true;
  for_each_member(value, [&](std::string_view key, JsonValue member) {
    const auto text = json_string(member);
    if (!text || !map.emplace(key, *text).second) all_strings = false;
  });
  return all_strings;
}

}  // namespace busway
