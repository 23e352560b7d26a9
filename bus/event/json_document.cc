#include "bus/event/json_document.h"

#include "bus/event/json_reader.h"
#include "bus/event/json_scanner.h"

namespace busway {
namespace {

class NodeBuilder {
 public:
  NodeBuilder(std::size_t text_bytes, std::vector<JsonNode>& nodes, std::vector<char>& unescaped)
      : text_bytes_(text_bytes), nodes_(nodes), unescaped_(unescaped) {}

  // `unescape` checks them.
  static bool escape(std::string_view /*rest*/) { return true; }

  std::string_view string(std::string_view quoted, bool has_escapes) {
    return has_escapes ? unescape(quoted) : std::string_view(quoted.begin() + 1, quoted.end() - 1);
  }

  [[gnu::always_inline]] void scalar(JsonKind kind, std::string_view key, std::string_view text,
                                     std::string_view source) {
    nodes_.push_back({kind, 0, 1, key, text, source});
  }

  std::size_t open(JsonKind kind, std::string_view key) {
    nodes_.push_back({.kind = kind, .key = key});
    return nodes_.size() - 1;
  }

  void close(std::size_t opened, std::uint32_t size, std::string_view source) {
    JsonNode& node = nodes_[opened];
    node.size = size;
    node.extent = nodes_.size() - opened;
    node.source = source;
  }

 private:
  // Removing escapes never makes a text longer, so the strings never move once space is reserved.
  [[gnu::noinline]] std::string_view unescape(std::string_view quoted) {
    unescaped_.reserve(text_bytes_);
    const std::size_t start = unescaped_.size();
    per_thread<JsonReader, NodeBuilder>().read("Payload", quoted, [&](JsonValue value) {
      unescaped_.append_range(value.get_string().value());
    });
    return {unescaped_.data() + start, unescaped_.size() - start};
  }

  const std::size_t text_bytes_;
  std::vector<JsonNode>& nodes_;
  std::vector<char>& unescaped_;
};

}  // namespace

const JsonNode* detail::JsonNode::find(std::string_view name) const {
  if (kind != JsonKind::object) return nullptr;
  for (const JsonNode& member : *this) {
    if (same_bytes(member.key, name)) return &member;
  }
  return nullptr;
}

void JsonDocument::parse(std::string_view text) {
  nodes_.clear();
  unescaped_.clear();
  NodeBuilder builder(text.size(), nodes_, unescaped_);
  if (!JsonScanner(text, builder).scan()) refuse("the payload is not valid JSON");
}

std::string JsonDocument::path_to(const JsonNode& target) const {
  std::string path;
  for (const JsonNode* parent = &root(); parent != &target;) {
    const JsonNode* child = parent + 1;
    std::size_t index = 0;
    for (; child + child->extent <= &target; child += child->extent) ++index;
    path += '.';
    path += parent->kind == JsonKind::array ? std::to_string(index) : std::string(child->key);
    parent = child;
  }
  return path;
}

}  // namespace busway
