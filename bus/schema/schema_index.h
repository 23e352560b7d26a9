#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "bus/event/json_document.h"

namespace busway {

/// `unstated` is the dialect of a schema without `$schema`. It has the keywords of every draft.
enum class Draft : std::uint8_t { v4, v6, v7, v2019_09, v2020_12, unstated };

/// Up to draft 7, a schema that has a `$ref` is nothing else.
inline bool hides_siblings_of_ref(const JsonNode& schema, Draft draft) {
  return draft <= Draft::v7 && schema.find("$ref") != nullptr;
}

/// The root of each further document, after its URI or path.
using NamedDocuments = std::vector<std::pair<std::string_view, const JsonNode*>>;

/// A part of a schema that has its own URI: a document, or a subschema with an `$id`.
struct SchemaResource {
  using Anchors = std::map<std::string_view, const JsonNode*>;

  std::string uri;
  Draft draft = Draft::unstated;
  const JsonNode* root = nullptr;
  /// The root of the document that it is in.
  const JsonNode* document = nullptr;
  Anchors anchors{};
  /// The targets of `$dynamicRef`. That of `$recursiveRef` has the empty name.
  Anchors dynamic_anchors{};
};

/// Knows the IDs and anchors in a schema, and finds what its references point at.
class SchemaIndex {
 public:
  /// Throws Error if a `$schema` is not one of the five drafts.
  SchemaIndex(const JsonNode& root, const NamedDocuments& others);

  /// `schema` must be a subschema of the root, or a result of `resolve`.
  [[nodiscard]] const SchemaResource& resource_of(const JsonNode& schema) const {
    return *resource_by_schema_.at(&schema);
  }
  /// Returns the target of a reference that is written in `schema`. Throws Error if there is none.
  const JsonNode& resolve(const JsonNode& schema, std::string_view reference);

 private:
  void add(const JsonNode& schema, SchemaResource* resource);
  SchemaResource* add_resource(SchemaResource resource);
  SchemaResource* add_id(const JsonNode& schema, SchemaResource* parent);
  const JsonNode* follow_pointer(SchemaResource* resource, std::string_view pointer);
  const JsonNode* child_of(const JsonNode& parent, const std::string& name);

  std::deque<SchemaResource> resources_;
  /// Where two resources have the same URI, this has the first.
  std::map<std::string, SchemaResource*> resource_by_uri_;
  std::unordered_map<const JsonNode*, SchemaResource*> resource_by_schema_;
  std::unordered_map<const JsonNode*, std::unordered_map<std::string, const JsonNode*>> children_;
};

}  // namespace busway
