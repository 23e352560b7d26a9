#pragma once

// simdjson's on-demand parser is all inline, and its layout depends on the compiler's options.
// Under a name of its own, the linker cannot mix it with the copy in a program that uses simdjson
// too.
#define ondemand busway_ondemand  // NOLINT(*-identifier-naming)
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

/// Enough for the largest event, even when it is indented and full of escapes.
inline constexpr std::size_t max_json_text_bytes = 16 * max_event_bytes;

/// Calls `visit(key, value)` for each member of an object.
template <class Function>
void for_each_member(JsonValue object, Function visit) {  // NOLINT(misc-no-recursion)
  for (simdjson::ondemand::field member : object.get_object()) {
    const std::string_view key = member.unescaped_key();
    visit(key, member.value());
  }
}

/// Reads the JSON of events with simdjson's on-demand parser, so that numbers and payloads can be
/// kept exactly as they were written. Only the values that you read are checked, so pass all others
/// to check_json.
///
/// Why not Boost.JSON: it changes numbers, and takes twice as long to check and compact a payload.
class JsonReader {
 public:
  /// Calls `visit` with the one value in the text. Views into the value are valid until the next
  /// call. Throws Error, whose message calls the text `what`.
  template <class Function>
  void read(std::string_view what, std::string_view text, Function visit) {
    try {
      simdjson::ondemand::document document = open(what, text);
      int values = 0;
      for (JsonValue value : document.get_array()) {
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

  /// Like `read` for a text that must be an object. Calls `visit(key, value)` for each member.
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

/// Checks a whole value and returns its text. `depth` is the number of objects and arrays around
/// it.
std::string_view check_json(JsonValue value, int depth = 0);

/// Returns a value's text without checking it.
std::string_view skip_json(JsonValue value);

/// Whether the value is null or the empty string, which optional fields take for "unset".
bool is_blank(JsonValue value);

/// Each of these returns nothing if the value has another type.
std::optional<std::string_view> json_string(JsonValue value);
std::optional<std::int64_t> json_integer(JsonValue value);
std::optional<bool> json_boolean(JsonValue value);
/// Returns false unless the value is an object of strings without repeated keys.
bool read_json_map(JsonValue value, TextMap& map);

}  // namespace busway
