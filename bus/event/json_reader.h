#pragma once

#include <simdjson.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <busway/event.h>

#include "base/fail.h"

namespace busway {

using JsonValue = simdjson::ondemand::value;
using JsonType = simdjson::ondemand::json_type;

/// Room for the largest event, spelled with escapes and indented.
inline constexpr std::size_t max_json_text_bytes = 16 * max_event_bytes;

/// Calls `visit(key, value)` for each member of an object.
template <class Function>
void for_each_member(JsonValue object, Function visit) {  // NOLINT(misc-no-recursion)
  for (simdjson::ondemand::field member : object.get_object()) {
    const std::string_view key = member.unescaped_key();
    visit(key, member.value());
  }
}

/// Reads JSON lazily, so that numbers and payloads can be kept exactly as they were written.
/// Only what is read is checked: pass everything else to check_json.
class JsonReader {
 public:
  /// Calls `visit` with the text's one value. Views from it last until the next call. Throws Error,
  /// in which `what` names the text.
  template <class Function>
  void read(std::string_view what, std::string_view text, Function visit) {
    try {
      simdjson::ondemand::document document = open(what, text);
      int values = 0;
      for (const JsonValue value : document.get_array()) {
        if (++values > 1) break;
        visit(value);
      }
      if (values != 1 || document.current_location().error() != simdjson::OUT_OF_BOUNDS) {
        refuse("{} must be exactly one JSON value", what);
      }
    } catch (const simdjson::simdjson_error& error) {
      refuse_syntax(what, text, error.error());
    }
  }

  /// The same for a text that must be an object, with `visit(key, value)` for each member.
  template <class Function>
  void read_object(std::string_view what, std::string_view text, Function visit) {
    read(what, text, [&](JsonValue root) {
      if (root.type().value() != JsonType::object) refuse("{} must be a JSON object", what);
      for_each_member(root, visit);
    });
  }

 private:
  simdjson::ondemand::document open(std::string_view what, std::string_view text);
  [[noreturn]] static void refuse_syntax(std::string_view what, std::string_view text,
                                         simdjson::error_code error);

  simdjson::ondemand::parser parser_;
  std::string padded_;
};

/// Checks a value in full, and returns its text. `depth` is the nesting around it.
std::string_view check_json(JsonValue value, int depth = 0);

/// Returns a value's text without checking it.
std::string_view skip_json(JsonValue value);

/// Whether the value is null or the empty string, which optional fields take for "unset".
bool is_blank(JsonValue value);

/// Each is empty when the value is of another kind.
std::optional<std::string_view> json_string(JsonValue value);
std::optional<std::int64_t> json_integer(JsonValue value);
std::optional<bool> json_boolean(JsonValue value);
/// False when the value is not an object of strings.
bool read_json_map(JsonValue value, TextMap& map);

}  // namespace busway
