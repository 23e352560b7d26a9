#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <busway/text_map.h>

namespace busway {

/// Throws unless the text is one JSON value within the depth limit; `what` names it in the message.
/// Returns it without white space, in memory that this thread's next call of either function
/// reuses.
std::string_view compact_json(std::string_view what, std::string_view text);

/// The same for text that is known to be valid.
std::string_view minify_json(std::string_view text);

void append_json_string(std::string& out, std::string_view text);
void append_json_integer(std::string& out, std::int64_t value);
void append_json_map(std::string& out, const TextMap& map);

/// Starts a member of the object that `out` is inside of. The key needs no escaping.
inline std::string& append_json_key(std::string& out, std::string_view key) {
  out += out.back() == '{' ? "\"" : ",\"";
  return out.append(key).append("\":");
}

}  // namespace busway
