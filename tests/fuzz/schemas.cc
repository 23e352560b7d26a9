#include <busway/schemas.h>

#include "base/text.h"
#include "tests/fuzz/target.h"

namespace busway::fuzz {
namespace {

bool passes(const std::string& schema, const Event& event) {
  SchemaRegistry registry;
  registry.add({.type = "a", .json_schema = schema});
  return is_accepted([&] { registry.check(event); });
}

// The input is a JSON Schema, a line end and a payload.
void check_schema(std::string_view input) {
  const std::string schema(take_until(input, '\n'));
  const auto event = unless_refused([&] { return Event({.type = "a"}, Json{input}); });
  if (!event) return;
  const auto verdict = unless_refused([&] { return passes(schema, *event); });
  if (verdict) expect(*verdict == passes(schema, Event::from_json(event->to_json())));
}

Seeds schema_seeds() {
  const std::string draft = R"({"$schema":"https://json-schema.org/draft/2020-12/schema",)";
  return {
      R"({"type":"object","required":["a"],"properties":{"a":{"multipleOf":0.01,"maximum":1e3}}})"
      "\n"
      R"({"a":24.95})",
      draft + R"("$defs":{"n":{"$anchor":"n","prefixItems":[{"const":1}],"items":{"$ref":"#n"}}},)"
              R"("$ref":"#/$defs/n","uniqueItems":true,"unevaluatedItems":false})"
              "\n[1,[1],[1,[]]]",
      draft +
          R"x("patternProperties":{"^(?!x)\\p{L}[\\d\\u0041-\\u{5a}]{1,3}(a|b)\\1$":{"enum":[1.0]}},)x"
          R"("if":{"minProperties":1},"then":{"dependentRequired":{"a":["b"]}}})"
          "\n"
          R"({"é1aa":1})",
      R"({"$schema":"http://json-schema.org/draft-04/schema#","id":"a/b#c",)"
      R"("oneOf":[{"maxLength":2},{"not":{"pattern":"\\s\\b."}}],"exclusiveMinimum":true,"minimum":0})"
      "\n\"abc\""};
}

}  // namespace

const Target schemas{"schemas", check_schema, schema_seeds};

}  // namespace busway::fuzz
