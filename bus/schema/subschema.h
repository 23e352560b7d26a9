#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "bus/schema/decimal.h"
#include "bus/schema/json_document.h"
#include "bus/schema/regex.h"

/// The compiled form of a JSON Schema, which is the same for every draft. Its views point into the
/// schema's JsonDocument.
namespace busway {

struct Subschema;
using Subschemas = std::vector<const Subschema*>;
using DynamicAnchors = std::map<std::string_view, const Subschema*>;

/// The bit that stands for a kind of value in a set of kinds.
constexpr unsigned bit_of(JsonKind kind) { return 1U << std::to_underlying(kind); }

struct CountRange {
  std::uint64_t min = 0;
  std::uint64_t max = UINT64_MAX;
};

/// The values that an `enum` or a `const` allows.
struct AllowedValues {
  unsigned kinds = 0;
  std::unordered_set<std::string> canonical_forms{};
  /// What to say of another value.
  std::string_view rule{};
};

struct NumberRule {
  enum class Test : std::uint8_t { at_least, above, at_most, below, multiple_of };
  Test test;
  Decimal operand;
  std::string_view operand_text;
};

struct ArrayRules {
  CountRange size;
  bool unique = false;
  /// The schemas of the first items, and of those that follow.
  Subschemas prefix;
  const Subschema* rest = nullptr;
  const Subschema* contains = nullptr;
  CountRange contained{.min = 1};
  /// Whether the items that match `contains` count as evaluated.
  bool contains_evaluates = false;
};

struct ObjectRules {
  /// What an object must satisfy if it has the member `name`.
  struct Dependency {
    std::string_view name;
    std::vector<std::string_view> required{};
    const Subschema* schema = nullptr;
  };

  CountRange size;
  std::vector<std::string_view> required;
  std::unordered_map<std::string_view, const Subschema*> properties;
  std::vector<std::pair<const Regex*, const Subschema*>> patterns;
  const Subschema* additional = nullptr;
  const Subschema* names = nullptr;
  std::vector<Dependency> dependencies;
};

struct Subschema {
  enum class Integers : std::uint8_t { no, by_value, by_spelling };

  /// Set for the schema `false`.
  bool allows_nothing = false;
  /// The kinds that `type` allows. With `integers`, it allows those numbers too.
  unsigned kinds = ~0U;
  Integers integers = Integers::no;
  std::string type_names;
  std::vector<AllowedValues> allowed_values;

  std::vector<NumberRule> number_rules;
  std::optional<CountRange> length;
  const Regex* pattern = nullptr;
  std::unique_ptr<ArrayRules> array;
  std::unique_ptr<ObjectRules> object;

  /// Includes the target of `$ref`.
  Subschemas all_of;
  std::optional<Subschemas> any_of;
  std::optional<Subschemas> one_of;
  const Subschema* negated = nullptr;
  const Subschema* condition = nullptr;
  const Subschema* then = nullptr;
  const Subschema* otherwise = nullptr;

  /// The target of a dynamic reference, unless a resource that the check has entered has an anchor
  /// named `dynamic_anchor`.
  const Subschema* dynamic_target = nullptr;
  std::string_view dynamic_anchor;
  /// The dynamic anchors of the resource that this subschema is in, or null if it has none.
  const DynamicAnchors* anchors_in_scope = nullptr;

  const Subschema* unevaluated_items = nullptr;
  const Subschema* unevaluated_properties = nullptr;
};

}  // namespace busway
