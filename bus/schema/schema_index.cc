#include "bus/schema/schema_index.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <ranges>

#include "base/fail.h"
#include "base/text.h"

namespace busway {
namespace {

constexpr std::size_t max_uri_bytes = 2048;

// Each of these keywords holds a schema or a list of schemas.
constexpr std::array schema_keywords = std::to_array<std::string_view>(
    {"additionalItems", "additionalProperties", "allOf", "anyOf", "contains", "else", "if", "items",
     "not", "oneOf", "prefixItems", "propertyNames", "then", "unevaluatedItems",
     "unevaluatedProperties"});
// Each of these holds an object whose members are schemas.
constexpr std::array schema_map_keywords =
    std::to_array<std::string_view>({"$defs", "definitions", "dependencies", "dependentSchemas",
                                     "patternProperties", "properties"});

std::optional<std::string_view> text_of(const JsonNode& schema, std::string_view keyword) {
  const JsonNode* value = schema.find(keyword);
  if (value == nullptr || value->kind != JsonKind::string) return {};
  return value->text;
}

Draft draft_of(const JsonNode& schema, Draft otherwise) {
  // The last one once meant "the latest draft", and some generators still write it.
  static constexpr std::array names{"draft-04/",      "draft-06/",      "draft-07/",
                                    "draft/2019-09/", "draft/2020-12/", ""};
  static const RE2 syntax(R"(https?://json-schema\.org/(.*)schema#?)");
  const std::optional<std::string_view> uri = text_of(schema, "$schema");
  if (!uri) return otherwise;
  if (std::string name; RE2::FullMatch(std::string(*uri), syntax, &name)) {
    const auto* found = std::ranges::find(names, name);
    if (found != names.end()) return static_cast<Draft>(found - names.begin());
  }
  refuse(
      "its $schema {} is not draft 4, 6, 7, 2019-09 or 2020-12, and custom vocabularies are not "
      "supported",
      quote(*uri));
}

// Resolves a reference without a fragment against a base URI, as RFC 3986 describes.
std::string resolve_uri(const std::string& base, std::string_view reference) {
  static const RE2 syntax(R"((?s)([A-Za-z][A-Za-z0-9+.-]*:)?(//[^/?]*)?([^?]*)(.*))");
  struct Parts {
    explicit Parts(const std::string& uri) {
      RE2::FullMatch(uri, syntax, &scheme, &authority, &path, &query);
    }
    std::string scheme, authority, path, query;
  };
  if (reference.empty()) return base;
  Parts uri{std::string(reference)};
  if (uri.scheme.empty()) {
    const Parts parent(base);
    uri.scheme = parent.scheme;
    if (uri.authority.empty()) {
      uri.authority = parent.authority;
      const std::string folder = parent.path.substr(0, parent.path.rfind('/') + 1);
      if (!uri.path.starts_with('/')) uri.path.insert(0, folder.empty() ? "/" : folder);
    }
  }
  return uri.scheme + uri.authority + std::filesystem::path(uri.path).lexically_normal().string() +
         uri.query;
}

}  // namespace

SchemaIndex::SchemaIndex(const JsonNode& root, const NamedDocuments& others) {
  add(root, add_resource({"", draft_of(root, Draft::unstated), &root, &root}));
  const SchemaResource& main = resource_of(root);
  for (const auto& [name, other] : others) {
    add(*other,
        add_resource({resolve_uri(main.uri, name), draft_of(*other, main.draft), other, other}));
  }
}

SchemaResource* SchemaIndex::add_resource(SchemaResource resource) {
  SchemaResource* added = &resources_.emplace_back(std::move(resource));
  resource_by_uri_.emplace(added->uri, added);
  return added;
}

// NOLINTNEXTLINE(misc-no-recursion): compact_json has limited the depth
void SchemaIndex::add(const JsonNode& schema, SchemaResource* resource) {
  if (resource_by_schema_.contains(&schema)) return;
  resource = add_id(schema, resource);
  resource_by_schema_[&schema] = resource;
  if (schema.kind != JsonKind::object) return;
  for (const JsonNode& member : schema) {
    const bool holds_schemas = std::ranges::contains(schema_keywords, member.key);
    if (std::ranges::contains(schema_map_keywords, member.key) ||
        (holds_schemas && member.kind == JsonKind::array)) {
      for (const JsonNode& child : member) add(child, resource);
    } else if (holds_schemas) {
      add(member, resource);
    } else if (member.key == "$anchor") {
      resource->anchors.emplace(member.text, &schema);
    } else if (member.key == "$dynamicAnchor") {
      resource->anchors.emplace(member.text, &schema);
      resource->dynamic_anchors.emplace(member.text, &schema);
    } else if (member.key == "$recursiveAnchor" && member.is_true()) {
      resource->dynamic_anchors.emplace("", &schema);
    }
  }
}

// Returns the resource that the schema belongs to, which is a new one if the schema has a URI.
SchemaResource* SchemaIndex::add_id(const JsonNode& schema, SchemaResource* parent) {
  const bool is_only_a_reference =
      hides_siblings_of_ref(schema, parent->draft) && &schema != parent->document;
  std::string_view id = text_of(schema, parent->draft == Draft::v4 ? "id" : "$id").value_or("");
  if (is_only_a_reference || id.empty()) return parent;
  SchemaResource* resource = parent;
  if (const std::string_view address = take_until(id, '#'); !address.empty()) {
    const std::string uri = resolve_uri(parent->uri, address);
    if (uri.size() > max_uri_bytes) refuse("an $id is longer than {} bytes", max_uri_bytes);
    const Draft draft =
        parent->draft == Draft::unstated ? Draft::unstated : draft_of(schema, parent->draft);
    resource = add_resource({uri, draft, &schema, parent->document});
  }
  if (!id.empty()) resource->anchors.emplace(id, &schema);
  return resource;
}

const JsonNode& SchemaIndex::resolve(const JsonNode& schema, std::string_view reference) {
  SchemaResource* resource = resource_by_schema_.at(&schema);
  std::string_view rest = reference;
  const std::string_view address = take_until(rest, '#');
  const std::string fragment = unescape(rest, '%');
  const bool is_pointer = fragment.empty() || fragment.starts_with('/');
  if (!address.empty()) {
    const std::string uri = resolve_uri(resource->uri, address);
    const auto found = resource_by_uri_.find(uri);
    if (found == resource_by_uri_.end()) {
      refuse(
          "the $ref {} points outside the schema, and nothing is fetched; register that document "
          "with it",
          quote(reference));
    }
    // A document that is found by its name may have an `$id` too, which then has its anchors.
    resource = resource_by_schema_.at(found->second->root);
  } else if (is_pointer && resource->draft == Draft::unstated) {
    resource = resource_by_schema_.at(resource->document);
  }
  const JsonNode* target = nullptr;
  if (is_pointer) {
    target = follow_pointer(resource, fragment);
  } else if (resource->anchors.contains(fragment)) {
    target = resource->anchors.at(fragment);
  }
  if (target == nullptr) refuse("the $ref {} points at nothing", quote(reference));
  return *target;
}

const JsonNode* SchemaIndex::follow_pointer(SchemaResource* resource, std::string_view pointer) {
  const JsonNode* node = resource->root;
  for (const auto step : pointer | std::views::split('/') | std::views::drop(1)) {
    std::string name(step.begin(), step.end());
    if (name.contains('~')) {
      RE2::GlobalReplace(&name, "~1", "/");
      RE2::GlobalReplace(&name, "~0", "~");
    }
    node = child_of(*node, name);
    if (node == nullptr) return nullptr;
    if (resource_by_schema_.contains(node)) resource = resource_by_schema_.at(node);
  }
  // The target is new if it is under an unknown keyword, as in #/components/schemas/Order.
  add(*node, resource);
  return node;
}

// A table keeps many references into a large `$defs` from taking quadratic time.
const JsonNode* SchemaIndex::child_of(const JsonNode& parent, const std::string& name) {
  auto& children = children_[&parent];
  if (children.empty()) {
    for (const JsonNode& child : parent) {
      children.emplace(
          parent.kind == JsonKind::array ? std::to_string(children.size()) : std::string(child.key),
          &child);
    }
  }
  const auto found = children.find(name);
  return found == children.end() ? nullptr : found->second;
}

}  // namespace busway
