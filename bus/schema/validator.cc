#include "bus/schema/validator.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <span>

#include "base/text.h"
#include "bus/schema/canonical_form.h"

// NOLINTBEGIN(misc-no-recursion): max_nested_subschemas limits the depth
namespace busway {
namespace {

constexpr int max_nested_subschemas = 2000;
constexpr std::size_t bytes_per_step = 8;

/// Which members or elements of a value a subschema has been applied to. It is only recorded for
/// `unevaluatedItems` and `unevaluatedProperties`, and is null otherwise.
using Evaluated = std::vector<bool>;

bool is_multiple(const Decimal& number, const Decimal& divisor) {
  return number.is_multiple_of(divisor);
}
bool is_multiple(std::int64_t number, std::int64_t divisor) { return number % divisor == 0; }

template <class Number>
bool holds(NumberRule::Test test, const Number& number, const Number& operand) {
  switch (test) {
    case NumberRule::Test::at_least: return number >= operand;
    case NumberRule::Test::above: return number > operand;
    case NumberRule::Test::at_most: return number <= operand;
    case NumberRule::Test::below: return number < operand;
    case NumberRule::Test::multiple_of: return is_multiple(number, operand);
  }
  std::unreachable();
}

void mark(Evaluated* evaluated, std::size_t index) {
  if (evaluated != nullptr) (*evaluated)[index] = true;
}

class Validator {
 public:
  explicit Validator(StepBudget budget) : budget_(budget) {}

  [[gnu::always_inline]] bool check(const Subschema& schema, const JsonNode& value,
                                    Evaluated* evaluated = nullptr) {
    budget_.spend(1);
    return (schema.is_only_type && has_type(schema, value)) ||
           check_in_full(schema, value, evaluated);
  }

  [[gnu::noinline]] bool check_in_full(const Subschema& schema, const JsonNode& value,
                                       Evaluated* evaluated) {
    if (++depth_ > max_nested_subschemas) refuse("it nests too many subschemas");
    const bool enters_resource = schema.anchors_in_scope != nullptr &&
                                 (scope_.empty() || scope_.back() != schema.anchors_in_scope);
    if (enters_resource) scope_.push_back(schema.anchors_in_scope);
    const Subschema* unevaluated =
        value.kind == JsonKind::array ? schema.unevaluated_items : schema.unevaluated_properties;
    const bool is_valid = unevaluated != nullptr && value.size > 0
                              ? check_with_unevaluated(schema, *unevaluated, value, evaluated)
                              : check_keywords(schema, value, evaluated);
    if (enters_resource) scope_.pop_back();
    --depth_;
    return is_valid;
  }

  [[nodiscard]] Violation violation() const {
    return {failure_.value,
            fmt::format(fmt::runtime(failure_.rule), printable(failure_.text), failure_.count)};
  }

 private:
  /// Many failures are only branches that do not apply, so the message is formatted at the end.
  struct Failure {
    const JsonNode* value = nullptr;
    /// A format string, in which {0} is the text and {1} is the count.
    std::string_view rule;
    std::string_view text;
    std::uint64_t count = 0;
  };

  bool fails(const JsonNode& value, std::string_view rule, std::string_view text = {},
             std::uint64_t count = 0) {
    failure_ = {&value, rule, text, count};
    return false;
  }

  bool check_keywords(const Subschema& schema, const JsonNode& value, Evaluated* evaluated) {
    if (schema.allows_nothing) return fails(value, "is not allowed");
    if (!has_type(schema, value)) return fails(value, "must have the type {0}", schema.type_names);
    for (const AllowedValues& allowed : schema.allowed_values) {
      if (!is_allowed(allowed, value)) return fails(value, allowed.rule);
    }
    return check_by_kind(schema, value, evaluated) &&
           (!schema.has_logic || check_logic(schema, value, evaluated));
  }

  bool is_allowed(const AllowedValues& allowed, const JsonNode& value) {
    if ((allowed.kinds & bit_of(value.kind)) == 0) return false;
    if (value.kind != JsonKind::string)
      return allowed.canonical_forms.contains(metered_canonical_form(value));
    budget_.spend(4 + value.text.size() / bytes_per_step);
    return allowed.strings.contains(value.text);
  }

  bool check_by_kind(const Subschema& schema, const JsonNode& value, Evaluated* evaluated) {
    switch (value.kind) {
      case JsonKind::number: return schema.number_rules.empty() || check_number(schema, value);
      case JsonKind::string: return check_string(schema, value);
      case JsonKind::array: return !schema.array || check_array(*schema.array, value, evaluated);
      case JsonKind::object:
        return !schema.object || check_object(*schema.object, value, evaluated);
      default: return true;
    }
  }

  bool has_type(const Subschema& schema, const JsonNode& value) {
    if ((schema.kinds & bit_of(value.kind)) != 0) return true;
    if (value.kind != JsonKind::number || schema.integers == Subschema::Integers::no) return false;
    budget_.spend(value.text.size() / 2);
    if (std::ranges::all_of(value.text, [](char c) { return is_digit(c) || c == '-'; }))
      return true;
    return schema.integers == Subschema::Integers::by_value && Decimal(value.text).is_integer();
  }

  std::string metered_canonical_form(const JsonNode& value) {
    std::string form = canonical_form(value);
    budget_.spend(4 * value.extent + form.size() / bytes_per_step);
    for (const JsonNode& node : std::span(&value, value.extent)) {
      if (node.kind == JsonKind::number) budget_.spend(node.text.size() / 2);
    }
    return form;
  }

  bool check_count(const JsonNode& value, std::uint64_t count, CountRange range,
                   std::string_view what) {
    if (count < range.min)
      return fails(value, "has too few {0}; the minimum is {1}", what, range.min);
    if (count > range.max)
      return fails(value, "has too many {0}; the maximum is {1}", what, range.max);
    return true;
  }

  bool check_number(const Subschema& schema, const JsonNode& value) {
    static constexpr std::array rules{"must be at least {0}", "must be more than {0}",
                                      "must be at most {0}", "must be less than {0}",
                                      "must be a multiple of {0}"};
    const std::optional<std::int64_t> small = parse_number<std::int64_t>(value.text);
    for (const NumberRule& rule : schema.number_rules) {
      budget_.spend(value.text.size() + rule.operand.significant_digits());
      if (small && rule.small_operand ? !holds(rule.test, *small, *rule.small_operand)
                                      : !holds(rule.test, Decimal(value.text), rule.operand)) {
        return fails(value, rules.at(std::to_underlying(rule.test)), rule.operand_text);
      }
    }
    return true;
  }

  bool check_string(const Subschema& schema, const JsonNode& value) {
    if (schema.length) {
      budget_.spend(value.text.size() / bytes_per_step);
      const auto starts_a_character = [](unsigned char byte) { return (byte & 0xC0U) != 0x80; };
      const std::uint64_t characters = std::ranges::count_if(value.text, starts_a_character);
      if (!check_count(value, characters, *schema.length, "characters")) return false;
    }
    return schema.pattern == nullptr || schema.pattern->search(value.text, budget_) ||
           fails(value, "must match {0}", schema.pattern->pattern());
  }

  bool check_array(const ArrayRules& rules, const JsonNode& array, Evaluated* evaluated) {
    if (!check_count(array, array.size, rules.size, "items")) return false;
    std::size_t index = 0;
    for (const JsonNode& item : array) {
      const Subschema* schema = index < rules.prefix.size() ? rules.prefix[index] : rules.rest;
      if (schema == nullptr) break;
      if (!check(*schema, item)) return false;
      mark(evaluated, index++);
    }
    return (rules.contains == nullptr || check_contains(rules, array, evaluated)) &&
           (!rules.unique || check_unique(array));
  }

  bool check_contains(const ArrayRules& rules, const JsonNode& array, Evaluated* evaluated) {
    std::uint64_t matches = 0;
    std::size_t index = 0;
    for (const JsonNode& item : array) {
      if (check(*rules.contains, item)) {
        ++matches;
        if (rules.contains_evaluates) mark(evaluated, index);
      }
      ++index;
    }
    return check_count(array, matches, rules.contained, "items that match contains");
  }

  bool check_unique(const JsonNode& array) {
    std::vector<std::string> forms;
    for (const JsonNode& item : array) forms.push_back(metered_canonical_form(item));
    budget_.spend(forms.size() * std::bit_width(forms.size()));
    std::ranges::sort(forms);
    return std::ranges::adjacent_find(forms) == forms.end() ||
           fails(array, "must have no item twice");
  }

  bool has_member(const JsonNode& object, std::string_view name) {
    budget_.spend(1 + object.size * (1 + name.size() / 64) / 8);
    return object.find(name) != nullptr;
  }

  bool check_required(const std::vector<std::string_view>& names, const JsonNode& object) {
    // The names are usually in the order of the members.
    auto next = object.begin();
    return std::ranges::all_of(names, [&](std::string_view name) {
      if (next != object.end() && same_bytes((*next).key, name)) {
        budget_.spend(1 + name.size() / 64);
        ++next;
        return true;
      }
      return has_member(object, name) || fails(object, "lacks the required member \"{0}\"", name);
    });
  }

  bool check_object(const ObjectRules& rules, const JsonNode& object, Evaluated* evaluated) {
    if (!check_count(object, object.size, rules.size, "members")) return false;
    if (!check_required(rules.required, object)) return false;
    std::size_t index = 0;
    std::size_t guess = 0;
    for (const JsonNode& member : object) {
      if (!check_member(rules, member, rules.properties.find(member.key, guess), evaluated,
                        index++))
        return false;
    }
    return std::ranges::all_of(rules.dependencies, [&](const ObjectRules::Dependency& dependency) {
      return !has_member(object, dependency.name) ||
             (check_required(dependency.required, object) &&
              (dependency.schema == nullptr || check(*dependency.schema, object, evaluated)));
    });
  }

  bool check_member(const ObjectRules& rules, const JsonNode& member, const Subschema* property,
                    Evaluated* evaluated, std::size_t index) {
    budget_.spend(1 + member.key.size() / bytes_per_step);
    if (rules.names != nullptr &&
        !check(*rules.names, {.kind = JsonKind::string, .text = member.key})) {
      return fails(member, "has a name that propertyNames does not allow");
    }
    bool is_known = false;
    const auto apply = [&](const Subschema* schema) {
      is_known = true;
      mark(evaluated, index);
      return check(*schema, member);
    };
    if (property != nullptr && !apply(property)) return false;
    for (const auto& [pattern, schema] : rules.patterns) {
      if (pattern->search(member.key, budget_) && !apply(schema)) return false;
    }
    return is_known || rules.additional == nullptr || apply(rules.additional);
  }

  bool check_logic(const Subschema& schema, const JsonNode& value, Evaluated* evaluated) {
    for (const Subschema* part : schema.all_of) {
      if (!check(*part, value, evaluated)) return false;
    }
    if (schema.dynamic_target != nullptr && !check(dynamic_target(schema), value, evaluated)) {
      return false;
    }
    if (schema.any_of && !check_branches(*schema.any_of, false, value, evaluated)) return false;
    if (schema.one_of && !check_branches(*schema.one_of, true, value, evaluated)) return false;
    if (schema.negated != nullptr && check(*schema.negated, value)) {
      return fails(value, "must not match the schema under \"not\"");
    }
    if (schema.condition == nullptr) return true;
    const Subschema* branch =
        try_branch(*schema.condition, value, evaluated) ? schema.then : schema.otherwise;
    return branch == nullptr || check(*branch, value, evaluated);
  }

  const Subschema& dynamic_target(const Subschema& schema) {
    for (const DynamicAnchors* anchors : scope_) {
      budget_.spend(1 + schema.dynamic_anchor.size() / bytes_per_step);
      const auto found = anchors->find(schema.dynamic_anchor);
      if (found != anchors->end()) return *found->second;
    }
    return *schema.dynamic_target;
  }

  // Like `check`, but a branch that fails leaves nothing marked as evaluated.
  bool try_branch(const Subschema& branch, const JsonNode& value, Evaluated* evaluated) {
    if (evaluated == nullptr) return check(branch, value);
    budget_.spend(2 + value.size / 64);
    Evaluated marked = *evaluated;
    if (!check(branch, value, &marked)) return false;
    *evaluated = std::move(marked);
    return true;
  }

  bool check_branches(const Subschemas& branches, bool only_one, const JsonNode& value,
                      Evaluated* evaluated) {
    // The branch that gets furthest into the value is most likely the one that was meant.
    Failure furthest{&value, "must match a schema in {0}", only_one ? "oneOf" : "anyOf"};
    bool has_matched = false;
    for (const Subschema* branch : branches) {
      if (!try_branch(*branch, value, evaluated)) {
        if (failure_.value > furthest.value) furthest = failure_;
        continue;
      }
      if (only_one && has_matched) return fails(value, "must match only one schema in oneOf");
      has_matched = true;
      if (!only_one && evaluated == nullptr) break;
    }
    failure_ = furthest;
    return has_matched;
  }

  bool check_with_unevaluated(const Subschema& schema, const Subschema& unevaluated,
                              const JsonNode& value, Evaluated* evaluated) {
    budget_.spend(2 + value.size / 4);
    Evaluated marked(value.size);
    if (!check_keywords(schema, value, &marked)) return false;
    std::size_t index = 0;
    for (const JsonNode& child : value) {
      if (!marked[index] && !check(unevaluated, child)) return false;
      mark(evaluated, index++);
    }
    return true;
  }

  StepBudget budget_;
  int depth_ = 0;
  /// The dynamic anchors of the resources that the check is in, from the outermost one.
  std::vector<const DynamicAnchors*> scope_;
  Failure failure_;
};

}  // namespace

std::optional<Violation> validate_json(const Subschema& schema, const JsonNode& value,
                                       StepBudget budget) {
  Validator validator(budget);
  if (validator.check(schema, value)) return {};
  return validator.violation();
}

}  // namespace busway
// NOLINTEND(misc-no-recursion)
