#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <busway/json_node.h>

#include "base/per_thread.h"

namespace busway {

using detail::JsonKind;
using detail::JsonNode;

/// A parsed JSON value that can be read many times. Unlike the trees of simdjson and Boost.JSON, it
/// keeps each number as it was written, and it copies only the strings that have escapes.
class JsonDocument {
 public:
  /// The text must outlive the nodes. Throws Error, which does not say what is wrong.
  void parse(std::string_view text);

  [[nodiscard]] const JsonNode& root() const { return nodes_.front(); }
  /// Returns the keys and indexes that lead to a node of this document, as in ".lines.0.id".
  [[nodiscard]] std::string path_to(const JsonNode& target) const;

 private:
  std::vector<JsonNode> nodes_;
  /// The strings that had escapes, without them.
  std::vector<char> unescaped_;
};

/// Calls `use` with the parsed text, in memory that this thread reuses. `use` may call this again.
template <class Function>
void with_json_document(std::string_view text, Function use) {
  constexpr std::size_t largest_kept = std::size_t{64} * 1024;
  JsonDocument document = std::move(per_thread<JsonDocument>());
  document.parse(text);
  use(std::as_const(document));
  if (text.size() <= largest_kept) per_thread<JsonDocument>() = std::move(document);
}

}  // namespace busway
