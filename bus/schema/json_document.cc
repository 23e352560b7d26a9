#include "bus/schema/json_document.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/per_thread.h"
#include "base/text.h"
#include "bus/event/json_reader.h"
#include "bus/schema/decimal.h"

// NOLINTBEGIN(misc-no-recursion): compact_json has limited the depth
namespace busway {
namespace {

class DocumentBuilder {
 public:
  DocumentBuilder(std::vector<JsonNode>& nodes, std::string& texts)
      : nodes_(nodes), texts_(texts) {}

  void add(std::string_view key, JsonValue value) {
    const std::size_t index = nodes_.size();
    nodes_.emplace_back();
    JsonNode node{.key = copy(key)};
    const JsonType type = value.type();
    if (type == JsonType::object) {
      node.kind = JsonKind::object;
      for_each_member(value, [&](std::string_view name, JsonValue member) {
        add(name, member);
        ++node.size;
      });
    } else if (type == JsonType::array) {
      node.kind = JsonKind::array;
      for (JsonValue element : value.get_array()) {
        add({}, element);
        ++node.size;
      }
    } else if (type == JsonType::string) {
      node.kind = JsonKind::string;
      node.text = copy(value.get_string().value());
    } else {
      node.text = copy(trim(value.raw_json_token()));
      if (type == JsonType::number) node.kind = JsonKind::number;
      if (type == JsonType::boolean) node.kind = JsonKind::boolean;
    }
    node.extent = nodes_.size() - index;
    nodes_[index] = node;
  }

 private:
  std::string_view copy(std::string_view text) {
    char* start = texts_.data() + used_;
    used_ += text.copy(start, text.size());
    return {start, text.size()};
  }

  std::vector<JsonNode>& nodes_;
  std::string& texts_;
  std::size_t used_ = 0;
};

void append_sized(std::string& out, std::string_view text) {
  out.append(fmt::format_int(text.size()).c_str()).append(":").append(text);
}

void append_canonical(std::string& out, const JsonNode& value) {
  out += static_cast<char>('A' + std::to_underlying(value.kind));
  if (value.kind == JsonKind::number) {
    out += Decimal(value.text).canonical_form();
  } else if (value.kind == JsonKind::array) {
    for (const JsonNode& element : value) append_canonical(out, element);
  } else if (value.kind == JsonKind::object) {
    std::vector<const JsonNode*> members;
    for (const JsonNode& member : value) members.push_back(&member);
    std::ranges::stable_sort(members, {}, &JsonNode::key);
    for (const JsonNode* member : members) {
      append_sized(out, member->key);
      append_canonical(out, *member);
    }
  } else {
    append_sized(out, value.text);
  }
  out += ';';
}

}  // namespace

const JsonNode* JsonNode::find(std::string_view name) const {
  if (kind != JsonKind::object) return nullptr;
  for (const JsonNode& member : *this) {
    if (member.key == name) return &member;
  }
  return nullptr;
}

// Removing escapes never makes a text longer, so the source's size is enough for all the texts.
JsonDocument::JsonDocument(std::string_view text) : texts_(text.size(), '\0') {
  nodes_.reserve(text.size() / 8);
  DocumentBuilder builder(nodes_, texts_);
  per_thread<JsonReader, JsonDocument>().read("it", text,
                                              [&](JsonValue value) { builder.add({}, value); });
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

std::string canonical_form(const JsonNode& value) {
  std::string text;
  append_canonical(text, value);
  return text;
}

}  // namespace busway
// NOLINTEND(misc-no-recursion)
