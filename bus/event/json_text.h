#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <busway/text_map.h>

/// Checking, compacting and writing JSON as text, without building a tree.
///
/// Why not Boost.JSON: these functions write an envelope in a quarter of the time, and keep the
/// digits of numbers.
namespace busway {

/// Checks that the text is one JSON value within the depth limit, and returns it without white
/// space. Throws Error, whose message calls the text `what`. The result may be `text` itself.
/// Otherwise it is valid until this thread next calls this function or one of the next two.
std::string_view compact_json(std::string_view what, std::string_view text);

/// Like compact_json for a whole event, which may nest one level deeper than a payload.
std::string_view compact_event_json(std::string_view what, std::string_view text);

/// Like compact_json for text that is already known to be valid.
std::string_view minify_json(std::string_view text);

/// Returns the text of an object's member exactly as it was written, or an empty string if there is
/// no such member. Throws Error if the text is not an object.
std::string json_member_text(std::string_view what, std::string_view object, std::string_view key);

void append_json_string(std::string& out, std::string_view text);
void append_json_integer(std::string& out, std::int64_t value);
void append_json_map(std::string& out, const TextMap& map);

/// Appends `"key":`, after a comma unless it is the object's first member. The key must need no
/// escaping.
inline std::string& append_json_key(std::string& out, std::string_view key) {
  out += out.back() == '{' ? "\"" : ",\"";
  return out.append(key).append("\":");
}

}  // namespace busway
