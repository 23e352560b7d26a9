// What <busway/describe.h> needs of the library's JSON code. None of this is for direct use.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <busway/time.h>

namespace busway::detail {

enum class JsonKind : std::uint8_t { null, boolean, number, string, array, object };

/// One value in a parsed JSON text. Iterating over a node visits its elements or members.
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
  /// The whole value, exactly as it was written.
  std::string_view source{};

  [[nodiscard]] Iterator begin() const { return Iterator(this + 1); }
  [[nodiscard]] Iterator end() const { return Iterator(this + extent); }
  [[nodiscard]] bool is_true() const { return kind == JsonKind::boolean && text == "true"; }
  /// Returns null unless this is an object with such a member. Takes linear time.
  [[nodiscard]] const JsonNode* find(std::string_view name) const;
};

/// Parses a payload, and calls `read` with its root and `value`. Throws Error.
void read_json_nodes(std::string_view json, void (*read)(const JsonNode& root, void* value),
                     void* value);
/// Ends `read_json_nodes` with an Error that has the node's path, and then the two texts.
[[noreturn]] void refuse_json_node(const JsonNode& node, std::string_view rule,
                                   std::string_view name = {});

/// Reads an RFC 3339 time, or null as an unset one.
Time read_json_time(const JsonNode& node);

void append_quoted(std::string& json, std::string_view text);

}  // namespace busway::detail
