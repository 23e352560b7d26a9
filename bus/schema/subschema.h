#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <vector>

#include "bus/event/channel_map.h"
#include "bus/event/json_document.h"
#include "bus/schema/decimal.h"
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
  ChannelMap<bool> strings{};
  /// Of the values that are not strings.
  std::unordered_set<std::string> canonical_forms{};
  /// What to say of another value.
  std::string_view rule{};
};

struct NumberRule {
  enum class Test : std::uint8_t { at_least, above, at_most, below, multiple_of };
  Test test;
  Decimal operand;
  std::string_view operand_text;
  /// The operand, if it is written as an integer that fits.
  std::optional<std::int64_t> small_operand;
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

/// The schemas that `properties` gives, by the name of the member.
class Properties {
 public:
  void set(std::string_view name, const Subschema* schema) {
    const auto [entry, is_new] = indexes_.emplace(name, in_order_.size());
    if (is_new) in_order_.emplace_back();
    in_order_[entry->second] = {name, schema};
  }

  /// Returns null for another name. Members usually come in the order of the schema, so this looks
  /// first at `guess`, which it then moves to the next property.
  [[nodiscard]] const Subschema* find(std::string_view name, std::size_t& guess) const {
    if (guess >= in_order_.size() || !same_bytes(in_order_[guess].first, name)) {
      const auto entry = indexes_.find(name);
      if (entry == indexes_.end()) return nullptr;
      guess = entry->second;
    }
    return in_order_[guess++].second;
  }

 private:
  std::vector<std::pair<std::string_view, const Subschema*>> in_order_;
  ChannelMap<std::size_t> indexes_;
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
  Properties properties;
  std::vector<std::pair<const Regex*, const Subschema*>> patterns;
  const Subschema* additional = nullptr;
  const Subschema* names = nullptr;
  std::vector<Dependency> dependencies;
};

struct Subschema {
  enum class Integers : std::uint8_t { no, by_value, by_spelling };

  /// Set when it has no rule but `type`, as most have.
  bool is_only_type = false;
  /// Set when it applies other subschemas to the same value.
  bool has_logic = false;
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
