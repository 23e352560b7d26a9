#include "bus/schema/rewrite_schema.h"

#include <map>
#include <regex>
#include <set>
#include <vector>

#include "base/fail.h"
#include "base/text.h"

namespace busway {
namespace {

namespace json = boost::json;
using Keywords = std::initializer_list<std::string_view>;

// valijson follows references by recursion, so these limits protect the stack.
constexpr std::size_t max_subschemas = 5000;
constexpr std::size_t max_steps_on_one_value = 32;

// Appends the subschemas under these keywords. A keyword holds one schema or a list of them, or,
// with `by_name`, a map of them.
void add_children(json::object& schema, Keywords keywords, bool by_name,
                  std::vector<json::value*>& out) {
  for (const std::string_view keyword : keywords) {
    json::value* value = schema.if_contains(keyword);
    if (value == nullptr) continue;
    if (value->is_array()) {
      for (json::value& element : value->get_array()) out.push_back(&element);
    } else if (by_name && value->is_object()) {
      for (auto& member : value->get_object()) out.push_back(&member.value());
    } else {
      out.push_back(value);
    }
  }
}

json::value* resolve(json::value& root, const json::value& reference) {
  const json::string* text = reference.if_string();
  if (text == nullptr || !text->starts_with("#")) {
    refuse(
        "a $ref must point into the same schema, as #/definitions/name does; nothing is fetched");
  }
  boost::system::error_code error;
  json::value* target = root.find_pointer(unescape(text->subview(1), '%'), error);
  if (target == nullptr) refuse("the $ref {} points at nothing", quote(*text));
  return target;
}

// Maps each subschema to the subschemas that it applies to the same value, rather than to a member
// or an element.
using SchemaGraph = std::map<json::value*, std::vector<json::value*>>;

SchemaGraph walk(json::value& root) {
  SchemaGraph graph;
  for (std::vector<json::value*> todo{&root}; !todo.empty();) {
    json::value* next = todo.back();
    todo.pop_back();
    const auto [node, is_new] = graph.try_emplace(next);
    if (!is_new || !next->is_object()) continue;
    if (graph.size() > max_subschemas) refuse("the schema has more than {} parts", max_subschemas);
    json::object& schema = next->get_object();
    add_children(schema, {"allOf", "anyOf", "oneOf", "not", "if", "then", "else"}, false,
                 node->second);
    add_children(schema, {"dependencies"}, true, node->second);
    if (const json::value* reference = schema.if_contains("$ref")) {
      node->second.push_back(resolve(root, *reference));
    }
    todo.insert(todo.end(), node->second.begin(), node->second.end());
    add_children(schema,
                 {"items", "additionalItems", "additionalProperties", "contains", "propertyNames"},
                 false, todo);
    add_children(schema, {"properties", "patternProperties", "definitions", "$defs"}, true, todo);
  }
  return graph;
}

void refuse_reference_cycles(const SchemaGraph& graph) {
  std::set<json::value*> reached;
  for (const auto& [node, children] : graph) reached.insert(node);
  for (std::size_t steps = 0; !reached.empty(); ++steps) {
    if (steps > max_steps_on_one_value)
      refuse("the schema refers to itself without going into the value");
    std::set<json::value*> further;
    for (json::value* node : reached) further.insert(graph.at(node).begin(), graph.at(node).end());
    reached = std::move(further);
  }
}

void check_keywords(const json::object& schema) {
  for (const char* keyword :
       {"prefixItems", "unevaluatedItems", "unevaluatedProperties", "dependentRequired",
        "dependentSchemas", "minContains", "maxContains", "$dynamicRef", "$recursiveRef"}) {
    if (schema.contains(keyword))
      refuse("{} is newer than draft 7, and would not be checked", keyword);
  }
  const json::value* key_patterns = schema.if_contains("patternProperties");
  if (key_patterns == nullptr || !key_patterns->is_object()) return;
  for (const auto& member : key_patterns->get_object()) {
    try {
      // std::regex backtracks, so a repeated group can take exponential time.
      if (std::regex_search(std::string(member.key()), std::regex(R"(\)[*+{])"))) {
        refuse("{} in patternProperties repeats a group; use propertyNames for that",
               quote(member.key()));
      }
      std::ignore = std::regex(std::string(member.key()));
    } catch (const std::regex_error&) {
      refuse("{} in patternProperties is not a regular expression", quote(member.key()));
    }
  }
}

void rename(json::object& schema, std::string_view from, std::string_view to) {
  if (json::value* value = schema.if_contains(from)) {
    json::value moved = std::move(*value);
    schema.erase(from);
    schema[to] = std::move(moved);
  }
}

// Changing an object moves its members, and the graph knows them by address, so the members are
// rewritten first.
// NOLINTNEXTLINE(misc-no-recursion): the parser bounds it
void rewrite(json::value& value, const SchemaGraph& graph) {
  if (value.is_array()) {
    for (json::value& element : value.get_array()) rewrite(element, graph);
  }
  if (!value.is_object()) return;
  json::object& object = value.get_object();
  for (auto& member : object) rewrite(member.value(), graph);
  if (!graph.contains(&value)) return;
  rename(object, "pattern", pattern_keyword);
  rename(object, "uniqueItems", unique_keyword);
  if (object.contains("$ref")) {
    json::object step;
    step[step_keyword] = true;
    json::object reference;
    reference["$ref"] = object["$ref"];
    object.erase("$ref");
    json::value& all = object["allOf"];
    json::array& list = all.is_array() ? all.get_array() : all.emplace_array();
    list.insert(list.end(), {step, reference});
  }
  // `format` is not checked, which the drafts allow. The IDs would make references look remote.
  for (const char* keyword : {"format", "$id", "id"}) object.erase(keyword);
}

}  // namespace

void rewrite_schema(json::value& schema) {
  if (!schema.is_object() && !schema.is_bool()) refuse("a JSON Schema must be an object");
  const SchemaGraph graph = walk(schema);
  refuse_reference_cycles(graph);
  for (const auto& [node, children] : graph) {
    if (node->is_object()) check_keywords(node->get_object());
  }
  rewrite(schema, graph);
}

}  // namespace busway
