#include "bus/schema/canonical_form.h"

#include <fmt/format.h>

#include <algorithm>

#include "bus/schema/decimal.h"

// NOLINTBEGIN(misc-no-recursion): compact_json has limited the depth
namespace busway {
namespace {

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

std::string canonical_form(const JsonNode& value) {
  std::string text;
  append_canonical(text, value);
  return text;
}

}  // namespace busway
// NOLINTEND(misc-no-recursion)
