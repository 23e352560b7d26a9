#pragma once

#include <deque>
#include <map>
#include <string_view>

#include "bus/schema/schema_index.h"
#include "bus/schema/subschema.h"

namespace busway {

/// Owns the parts of a compiled schema, which point at each other. The first subschema is the root.
struct CompiledSchema {
  std::deque<Subschema> subschemas;
  std::deque<DynamicAnchors> anchors;
  std::map<std::string_view, Regex> patterns;
};

/// The documents must outlive the result. Throws Error if the schema cannot be checked in full.
CompiledSchema compile_schema(const JsonNode& root, const NamedDocuments& others);

}  // namespace busway
