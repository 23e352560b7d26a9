#include <filesystem>

#include <busway/schemas.h>

#include "base/text_file.h"
#include "bus/event/json_document.h"
#include "tests/common/test_data.h"
#include "tests/unit/generators.h"

namespace busway::test {
namespace {

// Returns the refusal, or an empty string if the payload passes. Throws if the schema is refused.
std::string breach(const std::string& json_schema, const std::string& payload) {
  SchemaRegistry registry;
  registry.add({.type = "order", .json_schema = json_schema});
  try {
    registry.check(Event({.type = "order"}, Json{payload}));
    return {};
  } catch (const Error& error) {
    return error.what();
  }
}

void check_verdicts(const std::string& schema, const Strings& valid, const Strings& invalid) {
  CAPTURE(schema);
  for (const std::string& payload : valid) CHECK(breach(schema, payload) == std::string());
  for (const std::string& payload : invalid) {
    CAPTURE(payload);
    check_mentions(breach(schema, payload), {"breaks the JSON Schema"});
  }
}

std::string draft_uri(const std::string& draft) {
  return draft.size() == 1 ? "http://json-schema.org/draft-0" + draft + "/schema#"
                           : "https://json-schema.org/draft/" + draft + "/schema";
}

std::string in_draft(const std::string& draft, const std::string& schema) {
  if (!schema.starts_with('{') || !json_member_text("it", schema, "$schema").empty()) return schema;
  return R"({"$schema":")" + draft_uri(draft) + (schema == "{}" ? "\"" : "\",") + schema.substr(1);
}

// Runs one group of the JSON Schema test suite, and returns how many of its tests were run.
std::size_t run_suite_group(const std::string& draft, const JsonNode& group) {
  const std::string schema = in_draft(draft, std::string(group.find("schema")->source));
  CAPTURE(schema);
  const JsonNode& tests = *group.find("tests");
  try {
    for (const JsonNode& test : tests) {
      const std::string payload(test.find("data")->source);
      const std::string refusal = breach(schema, payload);
      CAPTURE(payload);
      CAPTURE(refusal);
      CHECK(refusal.empty() == test.find("valid")->is_true());
      CHECK(!contains(refusal, "cannot be checked"));
    }
  } catch (const Error& error) {
    // Only a schema that needs the suite's server, or a draft's own schema, may be refused.
    INFO(error.what());
    CHECK((contains(error.what(), "nothing is fetched") || contains(error.what(), "vocabularies")));
    CHECK((contains(schema, "localhost:1234") ||
           (contains(schema, R"("$ref":"http)") && contains(error.what(), "json-schema.org"))));
    return 0;
  }
  return tests.size;
}

}  // namespace

TEST_CASE("JSON Schema gives the verdicts of the official test suite") {
  const auto folder = test_data("json-schema-test-suite/tests/draft");
  if (!folder) return;
  for (const std::string draft : {"4", "6", "7", "2019-09", "2020-12"}) {
    std::size_t tests = 0;
    for (const auto& file : std::filesystem::directory_iterator(*folder + draft)) {
      const std::string text(compact_json("the file", read_text_file(file.path())));
      JsonDocument groups;
      groups.parse(text);
      for (const JsonNode& group : groups.root()) tests += run_suite_group(draft, group);
    }
    MESSAGE("draft ", draft, ": ", tests, " tests");
    CHECK(tests > 500);
  }
}

TEST_CASE("a JSON Schema error names the path and the rule but never the value") {
  const std::string schema =
      R"({"$schema":"http://json-schema.org/draft-07/schema#","$id":"https://example.com/o",
      "properties":{"id":{"type":"integer"},"pattern":{"$ref":"#/definitions/code"},
                    "lines":{"items":{"$ref":"#"},"uniqueItems":true},"kind":{"enum":["a",{"pattern":"b"}]},
                    "gift":{"anyOf":[{"$ref":"#"},{"type":"null"}]}},
      "definitions":{"code":{"pattern":"^[a-z]+$"}}})";
  CHECK(breach(schema,
               R"({"id":1,"pattern":"ok","kind":{"pattern":"b"},"lines":[{"id":2},{"id":3}]})")
            .empty());
  check_mentions(breach(schema, R"({"lines":[{},{"id":"1"}]})"),
                 {"order: Payload.lines.1.id", "type integer"});
  check_mentions(breach(schema, R"({"lines":[{"a":1,"b":2},{"b":2.0,"a":1}]})"),
                 {"Payload.lines", "twice"});
  check_mentions(breach(schema, R"({"gift":{"id":0.5}})"), {"Payload.gift.id", "type integer"});
  const std::string message = breach(schema, R"({"pattern":"SECRET"})");
  check_mentions(message, {"Payload.pattern", "must match ^[a-z]+$"});
  CHECK(!contains(message, "SECRET"));
  CHECK(!breach("false", "1").empty());
  CHECK(!breach(in_draft("4", R"({"maximum":1,"exclusiveMaximum":true})"), "1").empty());
}

TEST_CASE("a JSON Schema that cannot be fully enforced is refused") {
  for (const auto& [schema, reason] : std::vector<std::pair<std::string, std::string>>{
           {"{", "JSON"},
           {"[]", "object"},
           {R"({"type":"thing"})", "not a type"},
           {R"({"$schema":"https://example.com/own"})", "custom vocabularies"},
           {R"({"$ref":"https://example.com/s"})", "nothing is fetched"},
           {R"({"$ref":"#/no"})", "points at nothing"},
           {R"({"$ref":"#"})", "itself"},
           {R"({"anyOf":[{"not":{"$ref":"#"}}]})", "itself"},
           {R"({"pattern":"("})", "not a regular expression"},
           {R"({"patternProperties":{"(":{}}})", "not a regular expression"},
           {R"({"multipleOf":0})", "above zero"},
           {R"({"maxLength":-1})", "maxLength"},
           {R"({"maximum":1,"maximum":2})", "twice"},
           {R"({"properties":{"a":"string"}})", R"("a" must be an object)"},
           {in_draft("7", R"({"properties":{"a":{"prefixItems":[]}}})"), "draft 7"}}) {
    check_mentions(refusal_of([&] { breach(schema, "1"); }), {reason});
  }
}

TEST_CASE("JSON Schema compares numbers as the decimals that were written") {
  check_verdicts(R"({"multipleOf":0.01})", {"24.95", "0.07", "150", "-0.0", "1e400", "1299.500"},
                 {"0.005", "24.951", "1e-400"});
  check_verdicts(R"({"type":"integer"})", {"4.0", "2e3", "1.5e1", "123456789012345678901234"},
                 {"4.5", "4.0000000000000000000001"});
  check_verdicts(in_draft("4", R"({"type":"integer"})"), {"4"}, {"4.0"});
  check_verdicts(R"({"const":9007199254740993})", {"90071992547409930e-1"}, {"9007199254740992"});
  check_verdicts(R"({"minimum":0,"enum":[18446744073709551615]})", {"18446744073709551615"}, {});
  check_verdicts(R"({"uniqueItems":true})", {"[9007199254740992,9007199254740993]"}, {});
  check_verdicts(R"({"exclusiveMaximum":0.3})", {"0.29999999999999999999"}, {"0.30", "1e999"});
  check_property([] {
    // Spells a number of thousandths with a random exponent and random trailing zeros.
    const auto spell = [](int thousandths) {
      const int zeros = below(3);
      return fmt::format("{}{}e{}", thousandths, std::string(thousandths == 0 ? 0 : zeros, '0'),
                         -3 - zeros);
    };
    const int value = (below(201) - 100) * one_of({1, 10, 1000});
    const int other = (below(41) - 20) * one_of({1, 10, 125});
    const auto passes = [&](const std::string& keyword) {
      return breach("{\"" + keyword + "\":" + spell(other) + '}', spell(value)).empty();
    };
    RC_ASSERT(passes("minimum") == (value >= other));
    RC_ASSERT(passes("exclusiveMaximum") == (value < other));
    RC_ASSERT(passes("const") == (value == other));
    if (other > 0) RC_ASSERT(passes("multipleOf") == (value % other == 0));
  });
}

TEST_CASE("JSON Schema patterns have their ECMA-262 meaning") {
  const auto check_pattern = [](const std::string& pattern, Strings valid, Strings invalid) {
    const auto in_json = [](std::string& text) {
      append_json_string(text, std::exchange(text, {}));
    };
    std::ranges::for_each(valid, in_json);
    std::ranges::for_each(invalid, in_json);
    // The empty look-ahead makes the other engine run the same pattern.
    for (std::string source : {pattern, "(?=)" + pattern}) {
      in_json(source);
      check_verdicts(in_draft("2020-12", R"({"pattern":)" + source + '}'), valid, invalid);
    }
  };
  check_pattern(R"(^(?!\.$)\d*\.?\d*$)", {"12.50"}, {".", "١", "1\n"});
  check_pattern(R"(^[\u0041-\u005a]+\u{1F600}\uD83D\uDE00$)", {"EUR😀😀"}, {"eur😀😀"});
  check_pattern("^.{1,2000}$", {"é", std::string(2000, 'a')}, {"", "\r", std::string(2001, 'a')});
  check_pattern(R"(^\s[\S]\S$)", {"\u00A0aé", "\vab"}, {"abc", " \u2003a", " a\uFEFF"});
  check_pattern(R"(^[\w-.]+[^]\cJ[\b[]$)", {"a-.\n\n\b", "a?\n["}, {"é?\n["});
  check_pattern("a[]", {}, {"a", "a]"});
  check_pattern(R"(^\p{Uppercase_Letter}\P{L}\p{Script=Greek}$)", {"É1α"}, {"é1α", "É1a"});
  check_pattern(R"(^(?<q>["'])x\k<q>(?<!')$)", {R"("x")"}, {R"("x')", "'x'"});
  check_verdicts(in_draft("7", R"({"pattern":"(?i)^[[:alpha:]]x$"})"), {R"("aX")"}, {R"("1x")"});
}

TEST_CASE("a JSON Schema without $schema has the keywords of every draft") {
  check_verdicts(R"({"$ref":"#/$defs/n","maximum":5,"$defs":{"n":{"minimum":1}}})", {"3"},
                 {"0", "6"});
  check_verdicts(R"({"items":{"$id":"item.json","$ref":"#/$defs/n"},"$defs":{"n":{"minimum":1}}})",
                 {"[1]"}, {"[0]"});
  check_verdicts(R"({"prefixItems":[{"type":"number"}],"items":false})", {"[1]"},
                 {"[1,2]", "[null]"});
  check_verdicts(R"({"items":[{}],"additionalItems":false})", {"[1]"}, {"[1,2]"});
  check_verdicts(R"({"pattern":"^.\\pL\\z"})", {R"("\ré")"}, {R"("a1")"});
  check_verdicts(R"({"maxLength":"1","properties":[],"definitions":{"unused":{"type":"x"}}})",
                 {R"("😀")"}, {R"("ab")"});
  check_verdicts(R"({"$id":"https://example.com/a/order","items":{"$ref":"../common/id"},
                     "$defs":{"id":{"$id":"https://example.com/common/id","type":"integer"}}})",
                 {"[1]"}, {"[true]"});
}

TEST_CASE("a JSON Schema refers to the documents that are registered with it") {
  Schema schema{.type = "order",
                .json_schema = R"({"$id":"https://example.com/v1/order","properties":{
                    "by":{"$ref":"common/user.json"},"link":{"$ref":"links/link#url"}}})",
                .documents = {{"common/user.json", R"({"properties":{"id":{"$ref":"#/$defs/id"},
                                  "team":{"$ref":"team.json"}},"$defs":{"id":{"type":"integer"}}})"},
                              {"common/team.json", R"({"required":["name"]})"},
                              {"any-name.json", R"({"$id":"https://example.com/v1/links/link",
                                  "$defs":{"url":{"$anchor":"url","type":"string"}}})"}}};
  SchemaRegistry registry;
  CHECK(registry.add(schema));
  CHECK(!registry.add(schema));
  const auto check = [&](const char* payload) {
    registry.check(Event({.type = "order"}, Json{payload}));
  };
  check(R"({"by":{"id":1,"team":{"name":"a"}},"link":"x"})");
  check_mentions(refusal_of([&] { check(R"({"by":{"id":"1"}})"); }), {"Payload.by.id"});
  check_mentions(refusal_of([&] { check(R"({"by":{"team":{}}})"); }), {"Payload.by.team"});
  check_mentions(refusal_of([&] { check(R"({"link":1})"); }), {"Payload.link"});
  schema.type = "other";
  schema.documents.erase("common/team.json");
  check_mentions(refusal_of([&] { registry.add(schema); }), {"team.json", "nothing is fetched"});
  schema.documents["common/team.json"] = "{";
  check_mentions(refusal_of([&] { registry.add(schema); }), {"common/team.json", "not valid JSON"});
}

TEST_CASE("the largest payloads neither crash nor stall a JSON Schema") {
  const std::string text = '"' + std::string(1'000'000, '1') + '"';
  check_verdicts(R"({"pattern":"^(1+)+x$","format":"date-time"})", {}, {text});
  check_verdicts(R"({"pattern":"^(?:[A-Za-z0-9+/]{4})*$"})", {text}, {});
  check_verdicts(R"({"pattern":"^(?!0)\\d+$"})", {text}, {});
  check_verdicts(R"({"patternProperties":{"^.*1.*1.*1.*1.*_id$":false}})", {"{" + text + ":1}"},
                 {});
  check_verdicts(R"({"multipleOf":11})", {text.substr(1, 1'000'000)}, {text.substr(1, 999'999)});
  for (const std::string pattern :
       {"^(?=(1+)+[xy])", "(?=1*[xy])", "(?=1{60000}[xy])", R"((1*)\\1[xy])"}) {
    check_mentions(breach(R"({"pattern":")" + pattern + "\"}", text), {"too many steps"});
  }
  const std::string forks =
      R"({"oneOf":[{"items":{"$ref":"#"}},{"items":{"$ref":"#"},"type":"array"},{"contains":{"$ref":"#"}}]})";
  check_mentions(breach(forks, std::string(100, '[') + std::string(100, ']')), {"too many steps"});
  check_mentions(breach(R"({"$dynamicAnchor":"a","not":{"$dynamicRef":"#a"}})", "1"),
                 {"nests too many"});
  std::string numbers = "[0";
  for (int i = 1; i < 140'000; ++i) numbers += "," + std::to_string(i);
  check_verdicts(R"({"uniqueItems":true})", {numbers + "]"}, {numbers + ",1e5]"});
  check_verdicts(R"({"items":{"$ref":"#"}})", {std::string(128, '[') + std::string(128, ']')}, {});
}

}  // namespace busway::test
