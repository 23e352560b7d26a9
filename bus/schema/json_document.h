#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace busway {

enum class JsonKind : std::uint8_t { null, boolean, number, string, array, object };

/// One value in a JsonDocument. Iterating over a node visits its elements or members.
struct JsonNode {
  class Iterator {
   public:
    explicit Iterator(const JsonNode* node) : node_(node) {}
    const JsonNode& operator*() const { return *node_; }
    void operator++() { node_ += node_->extent; }
    bool operator==(const Iterator&) const = default;

   private:
    const JsonNode* node_;
  };

  JsonKind kind = JsonKind::null;
  /// The number of elements or members.
  std::uint32_t size = 0;
  /// The number of nodes in this value, including itself. They follow each other in memory.
  std::uint32_t extent = 1;
  /// The key, if this value is a member of an object.
  std::string_view key{};
  /// A string without its quotes and escapes, or another scalar exactly as it was written.
  std::string_view text{};

  [[nodiscard]] Iterator begin() const { return Iterator(this + 1); }
  [[nodiscard]] Iterator end() const { return Iterator(this + extent); }
  [[nodiscard]] bool is_true() const { return kind == JsonKind::boolean && text == "true"; }
  /// Returns null unless this is an object with such a member. Takes linear time.
  [[nodiscard]] const JsonNode* find(std::string_view name) const;
};

/// A parsed JSON value that can be read many times. Unlike the trees of simdjson and Boost.JSON, it
/// keeps each number as it was written.
class JsonDocument {
 public:
  /// The text must have passed compact_json.
  explicit JsonDocument(std::string_view text);
  JsonDocument(const JsonDocument&) = delete;
  JsonDocument& operator=(const JsonDocument&) = delete;

  [[nodiscard]] const JsonNode& root() const { return nodes_.front(); }
  /// Returns the keys and indexes that lead to a node of this document, as in ".lines.0.id".
  [[nodiscard]] std::string path_to(const JsonNode& target) const;

 private:
  std::vector<JsonNode> nodes_;
  std::string texts_;
};

/// Returns a text that is the same for two values only if JSON Schema calls them equal. The order
/// of members and the spelling of numbers do not matter.
std::string canonical_form(const JsonNode& value);

}  // namespace busway
