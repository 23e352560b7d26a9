#include "bus/schema/schema_compiler.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/fail.h"
#include "base/text.h"
#include "bus/schema/canonical_form.h"
#include "bus/schema/schema_index.h"

namespace busway {
namespace {

constexpr std::size_t max_subschemas = 50'000;
constexpr std::size_t max_patterns = 5000;

// The next functions accept what some generators write: a number in quotes, `[]` for an empty
// object, and `{}` for an empty array.

const JsonNode* require_kind(const JsonNode& keyword, JsonKind kind, std::string_view what) {
  const bool are_containers = kind >= JsonKind::array && keyword.kind >= JsonKind::array;
  if (keyword.kind != kind && (!are_containers || keyword.size != 0)) {
    refuse("{} must be {}", quote(keyword.key), what);
  }
  return &keyword;
}
const JsonNode& as_array(const JsonNode& keyword) {
  return *require_kind(keyword, JsonKind::array, "an array");
}
const JsonNode& as_object(const JsonNode& keyword) {
  return *require_kind(keyword, JsonKind::object, "an object");
}
std::string_view as_text(const JsonNode& keyword) {
  return require_kind(keyword, JsonKind::string, "a string")->text;
}

Decimal as_number(const JsonNode& keyword) {
  static const RE2 number(R"(-?\d+(\.\d+)?([eE][+-]?\d+)?)");
  if (keyword.kind != JsonKind::number && !RE2::FullMatch(std::string(keyword.text), number)) {
    refuse("{} must be a number", keyword.key);
  }
  return Decimal(keyword.text);
}

std::uint64_t as_count(const JsonNode& keyword) {
  const Decimal count = as_number(keyword);
  if (count.sign() < 0 || !count.is_integer()) {
    refuse("{} must be a whole number that is not negative", keyword.key);
  }
  return count.to_count();
}

bool as_flag(const JsonNode& keyword) {
  if (keyword.text != "true" && keyword.text != "false") {
    refuse("{} must be true or false", keyword.key);
  }
  return keyword.text == "true";
}

std::vector<std::string_view> as_names(const JsonNode& keyword) {
  std::vector<std::string_view> names;
  for (const JsonNode& name : as_array(keyword)) {
    if (name.kind != JsonKind::string) refuse("{} must list strings", quote(keyword.key));
    names.push_back(name.text);
  }
  return names;
}

void refuse_newer_keyword(std::string_view keyword, Draft draft) {
  static const std::set<std::string_view> after_draft_7{
      "prefixItems",       "unevaluatedItems", "unevaluatedProperties",
      "dependentRequired", "dependentSchemas", "minContains",
      "maxContains",       "$dynamicRef",      "$recursiveRef"};
  if (draft <= Draft::v7 && after_draft_7.contains(keyword)) {
    refuse("{} is newer than draft 7, and would not be checked; change $schema", keyword);
  }
}

void compile_type(const JsonNode& keyword, Draft draft, Subschema& out) {
  static constexpr std::array kind_names{"null", "boolean", "number", "string", "array", "object"};
  out.kinds = 0;
  for (const std::string_view name :
       keyword.kind == JsonKind::array ? as_names(keyword) : std::vector{as_text(keyword)}) {
    if (const auto* found = std::ranges::find(kind_names, name); found != kind_names.end()) {
      out.kinds |= bit_of(static_cast<JsonKind>(found - kind_names.begin()));
    } else if (name == "integer") {
      out.integers =
          draft == Draft::v4 ? Subschema::Integers::by_spelling : Subschema::Integers::by_value;
    } else {
      refuse("{} is not a type", quote(name));
    }
    out.type_names.append(out.type_names.empty() ? "" : " or ").append(name);
  }
}

void allow(const JsonNode& value, AllowedValues& allowed) {
  allowed.kinds |= bit_of(value.kind);
  if (value.kind == JsonKind::string) {
    allowed.strings.emplace(value.text, true);
  } else {
    allowed.canonical_forms.insert(canonical_form(value));
  }
}

void compile_number_keyword(const JsonNode& schema, const JsonNode& keyword, Subschema& out) {
  using enum NumberRule::Test;
  // In draft 4, the exclusive keywords are flags that change `minimum` and `maximum`.
  const auto is_set = [&](std::string_view name) {
    const JsonNode* flag = schema.find(name);
    return flag != nullptr && flag->is_true();
  };
  const auto add = [&](NumberRule::Test test) {
    out.number_rules.push_back(
        {test, as_number(keyword), keyword.text, parse_number<std::int64_t>(keyword.text)});
  };
  const bool is_flag = keyword.kind == JsonKind::boolean;
  if (keyword.key == "minimum") add(is_set("exclusiveMinimum") ? above : at_least);
  if (keyword.key == "maximum") add(is_set("exclusiveMaximum") ? below : at_most);
  if (keyword.key == "exclusiveMinimum" && !is_flag) add(above);
  if (keyword.key == "exclusiveMaximum" && !is_flag) add(below);
  if (keyword.key != "multipleOf") return;
  add(multiple_of);
  const Decimal& divisor = out.number_rules.back().operand;
  if (divisor.sign() <= 0 || divisor.significant_digits() > Decimal::max_divisor_digits) {
    refuse("multipleOf must be above zero, with at most {} significant digits",
           Decimal::max_divisor_digits);
  }
}

template <class Rules>
Rules& made(std::unique_ptr<Rules>& rules) {
  if (!rules) rules = std::make_unique<Rules>();
  return *rules;
}

void compile_count_keyword(const JsonNode& keyword, Subschema& out) {
  if (!keyword.key.starts_with("min") && !keyword.key.starts_with("max")) return;
  const std::string_view counted = keyword.key.substr(3);
  CountRange* range = nullptr;
  if (counted == "Length") range = out.length ? &*out.length : &out.length.emplace();
  if (counted == "Items") range = &made(out.array).size;
  if (counted == "Contains") range = &made(out.array).contained;
  if (counted == "Properties") range = &made(out.object).size;
  if (range != nullptr)
    (keyword.key.starts_with("min") ? range->min : range->max) = as_count(keyword);
}

// The subschemas that are applied to the same value, rather than to its members or elements.
Subschemas applied_in_place(const Subschema& schema) {
  Subschemas applied = schema.all_of;
  applied.append_range(schema.any_of.value_or(Subschemas()));
  applied.append_range(schema.one_of.value_or(Subschemas()));
  applied.insert(applied.end(), {schema.negated, schema.condition, schema.then, schema.otherwise});
  if (schema.object) {
    for (const auto& dependency : schema.object->dependencies) applied.push_back(dependency.schema);
  }
  std::erase(applied, nullptr);
  return applied;
}

// Removes the subschemas that nothing else applies, again and again. Only a cycle leaves some over.
void refuse_reference_cycles(const std::deque<Subschema>& subschemas) {
  std::unordered_map<const Subschema*, std::size_t> users;
  for (const Subschema& schema : subschemas) {
    for (const Subschema* applied : applied_in_place(schema)) ++users[applied];
  }
  Subschemas removed;
  for (const Subschema& schema : subschemas) {
    if (!users.contains(&schema)) removed.push_back(&schema);
  }
  for (std::size_t i = 0; i < removed.size(); ++i) {
    for (const Subschema* applied : applied_in_place(*removed[i])) {
      if (--users[applied] == 0) removed.push_back(applied);
    }
  }
  if (removed.size() < subschemas.size()) {
    refuse("it refers to itself without going into the value");
  }
}

void note_shortcuts(Subschema& schema) {
  schema.has_logic = !applied_in_place(schema).empty() || schema.any_of || schema.one_of ||
                     schema.dynamic_target != nullptr;
  schema.is_only_type = !schema.has_logic && !schema.allows_nothing &&
                        schema.allowed_values.empty() && schema.number_rules.empty() &&
                        !schema.length && schema.pattern == nullptr && !schema.array &&
                        !schema.object && schema.unevaluated_items == nullptr &&
                        schema.unevaluated_properties == nullptr;
}

class SchemaCompiler {
 public:
  SchemaCompiler(const JsonNode& root, const NamedDocuments& others) : index_(root, others) {
    subschema(root);
  }

  CompiledSchema compile() && {
    // NOLINTNEXTLINE(modernize-loop-convert): compiling a subschema adds those that it uses
    for (std::size_t i = 0; i < sources_.size(); ++i) fill(*sources_[i], result_.subschemas[i]);
    refuse_reference_cycles(result_.subschemas);
    std::ranges::for_each(result_.subschemas, note_shortcuts);
    return std::move(result_);
  }

 private:
  // Returns the compiled form of a schema, which `compile` fills in later.
  const Subschema* subschema(const JsonNode& schema) {
    const Subschema*& known = by_source_[&schema];
    if (known != nullptr) return known;
    if (sources_.size() == max_subschemas) refuse("it has more than {} parts", max_subschemas);
    sources_.push_back(&schema);
    return known = &result_.subschemas.emplace_back();
  }

  Subschemas subschemas(const JsonNode& keyword) {
    Subschemas list;
    for (const JsonNode& schema : as_array(keyword)) list.push_back(subschema(schema));
    return list;
  }

  const Regex* regex(std::string_view pattern, Draft draft) {
    const auto compiled = result_.patterns.try_emplace(pattern, pattern, draft == Draft::unstated);
    if (result_.patterns.size() > max_patterns) refuse("it has over {} patterns", max_patterns);
    return &compiled.first->second;
  }

  const DynamicAnchors* dynamic_anchors(const SchemaResource& resource) {
    if (resource.dynamic_anchors.empty()) return nullptr;
    DynamicAnchors*& known = anchors_by_resource_[&resource];
    if (known != nullptr) return known;
    known = &result_.anchors.emplace_back();
    for (const auto& [name, schema] : resource.dynamic_anchors) {
      known->emplace(name, subschema(*schema));
    }
    return known;
  }

  void fill(const JsonNode& schema, Subschema& out) {
    if (schema.kind == JsonKind::boolean) {
      out.allows_nothing = !schema.is_true();
      return;
    }
    if (schema.kind != JsonKind::object && (schema.kind != JsonKind::array || schema.size != 0)) {
      refuse("{} must be an object, true or false",
             schema.key.empty() ? "each subschema" : quote(schema.key));
    }
    const SchemaResource& resource = index_.resource_of(schema);
    const Draft draft = resource.draft;
    out.anchors_in_scope = dynamic_anchors(resource);
    const bool is_only_a_reference = hides_siblings_of_ref(schema, draft);
    std::set<std::string_view> seen;
    for (const JsonNode& keyword : schema) {
      refuse_newer_keyword(keyword.key, draft);
      if (!seen.insert(keyword.key).second) refuse("{} is written twice", quote(keyword.key));
      if (is_only_a_reference && keyword.key != "$ref") continue;
      compile_value_keyword(keyword, draft, out);
      compile_number_keyword(schema, keyword, out);
      compile_count_keyword(keyword, out);
      compile_array_keyword(schema, keyword, draft, out);
      compile_object_keyword(keyword, draft, out);
      compile_logic_keyword(keyword, out);
      compile_reference(schema, keyword, out);
    }
  }

  void compile_value_keyword(const JsonNode& keyword, Draft draft, Subschema& out) {
    if (keyword.key == "type") {
      compile_type(keyword, draft, out);
    } else if (keyword.key == "pattern") {
      out.pattern = regex(as_text(keyword), draft);
    } else if (keyword.key == "const") {
      out.allowed_values.push_back({.rule = "must be the value that const gives"});
      allow(keyword, out.allowed_values.back());
    } else if (keyword.key == "enum") {
      out.allowed_values.push_back({.rule = "must be one of the values that enum lists"});
      for (const JsonNode& value : as_array(keyword)) allow(value, out.allowed_values.back());
    }
  }

  void compile_array_keyword(const JsonNode& schema, const JsonNode& keyword, Draft draft,
                             Subschema& out) {
    const std::string_view name = keyword.key;
    if (name == "prefixItems" || (name == "items" && keyword.kind == JsonKind::array)) {
      made(out.array).prefix = subschemas(keyword);
    } else if (name == "items") {
      made(out.array).rest = subschema(keyword);
    } else if (name == "additionalItems") {
      const JsonNode* items = schema.find("items");
      if (items != nullptr && items->kind == JsonKind::array) {
        made(out.array).rest = subschema(keyword);
      }
    } else if (name == "contains") {
      made(out.array).contains = subschema(keyword);
      out.array->contains_evaluates = draft >= Draft::v2020_12;
    } else if (name == "uniqueItems") {
      made(out.array).unique = as_flag(keyword);
    } else if (name == "unevaluatedItems") {
      out.unevaluated_items = subschema(keyword);
    }
  }

  void compile_object_keyword(const JsonNode& keyword, Draft draft, Subschema& out) {
    const std::string_view name = keyword.key;
    if (name == "required") {
      made(out.object).required = as_names(keyword);
    } else if (name == "properties") {
      for (const JsonNode& schema : as_object(keyword)) {
        made(out.object).properties.set(schema.key, subschema(schema));
      }
    } else if (name == "patternProperties") {
      for (const JsonNode& schema : as_object(keyword)) {
        made(out.object).patterns.emplace_back(regex(schema.key, draft), subschema(schema));
      }
    } else if (name == "additionalProperties") {
      made(out.object).additional = subschema(keyword);
    } else if (name == "propertyNames") {
      made(out.object).names = subschema(keyword);
    } else if (name == "unevaluatedProperties") {
      out.unevaluated_properties = subschema(keyword);
    } else if (name == "dependencies" || name == "dependentSchemas" ||
               name == "dependentRequired") {
      for (const JsonNode& entry : as_object(keyword)) {
        made(out.object).dependencies.push_back(dependency(entry, name == "dependentRequired"));
      }
    }
  }

  ObjectRules::Dependency dependency(const JsonNode& entry, bool lists_names) {
    if (lists_names || entry.kind == JsonKind::array) return {entry.key, as_names(entry)};
    return {.name = entry.key, .schema = subschema(entry)};
  }

  void compile_logic_keyword(const JsonNode& keyword, Subschema& out) {
    if (keyword.key == "allOf") out.all_of.append_range(subschemas(keyword));
    if (keyword.key == "anyOf") out.any_of = subschemas(keyword);
    if (keyword.key == "oneOf") out.one_of = subschemas(keyword);
    if (keyword.key == "not") out.negated = subschema(keyword);
    if (keyword.key == "if") out.condition = subschema(keyword);
    if (keyword.key == "then") out.then = subschema(keyword);
    if (keyword.key == "else") out.otherwise = subschema(keyword);
  }

  void compile_reference(const JsonNode& schema, const JsonNode& keyword, Subschema& out) {
    const bool may_be_dynamic = keyword.key == "$dynamicRef" || keyword.key == "$recursiveRef";
    if (keyword.key != "$ref" && !may_be_dynamic) return;
    const JsonNode& target = index_.resolve(schema, as_text(keyword));
    std::string_view fragment = keyword.text;
    take_until(fragment, '#');
    if (may_be_dynamic && index_.resource_of(target).dynamic_anchors.contains(fragment)) {
      out.dynamic_target = subschema(target);
      out.dynamic_anchor = fragment;
    } else {
      out.all_of.push_back(subschema(target));
    }
  }

  SchemaIndex index_;
  CompiledSchema result_;
  std::vector<const JsonNode*> sources_;
  std::unordered_map<const JsonNode*, const Subschema*> by_source_;
  std::unordered_map<const SchemaResource*, DynamicAnchors*> anchors_by_resource_;
};

}  // namespace

CompiledSchema compile_schema(const JsonNode& root, const NamedDocuments& others) {
  if (root.kind != JsonKind::object && root.kind != JsonKind::boolean) {
    refuse("it must be an object");
  }
  return SchemaCompiler(root, others).compile();
}

}  // namespace busway
