#include <busway/schemas.h>

#include "tests/unit/generators.h"

namespace busway::test {
namespace {

Event order(const std::string& payload, std::uint32_t version = 0) {
  return Event({.type = "order", .version = version}, Json{payload});
}

// Returns the refusal, or an empty string if the payload passes.
std::string breach(const std::string& json_schema, const std::string& payload) {
  SchemaRegistry registry;
  registry.add({.type = "order", .json_schema = json_schema});
  try {
    registry.check(order(payload));
    return {};
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace

TEST_CASE("a registered version never changes") {
  SchemaRegistry registry;
  CHECK(registry.add({"order", 1, {"a", "b"}, R"({"type":"object"})", "An order"}));
  CHECK(!registry.add({"order", 1, {"b", "a", "a"}, "{ \"type\": \"object\" }\r\n", "An order"}));
  CHECK(thrown_by([&] { registry.add({"order", 1, {"a"}}); }).code() == ErrorCode::conflict);
  CHECK(registry.find("order", 1).value_or(Schema()).description == "An order");
  CHECK(!registry.find("order", 2));
  for (const Schema& bad : {Schema{""}, Schema{"order", 0}, Schema{"a.*"}, Schema{"cost.sampled"},
                            Schema{"work.item.created"}, Schema{"a3s.event"}}) {
    CHECK(thrown_by([&] { registry.add(bad); }).code() == ErrorCode::invalid);
  }
  CHECK(registry.all().size() == 1);
}

TEST_CASE("each compatibility mode is enforced against both neighbours") {
  struct Row {
    Compatibility mode;
    bool may_add;
    bool may_remove;
  };
  for (const Row row :
       {Row{Compatibility::backward, false, true}, Row{Compatibility::forward, true, false},
        Row{Compatibility::full, false, false}, Row{Compatibility::none, true, true}}) {
    const auto accepts = [&](std::uint32_t version, const Strings& required) {
      SchemaRegistry registry;
      if (row.mode != Compatibility::backward)
        registry.configure("order", {.compatibility = row.mode});
      registry.add({"order", 5, {"a", "b"}});
      try {
        return registry.add({"order", version, required});
      } catch (const Error& error) {
        check_mentions(error.what(), {"order", "required field", "compatibility"});
        return false;
      }
    };
    CHECK(accepts(9, {"b", "a"}));
    CHECK(accepts(9, {"a", "b", "c"}) == row.may_add);
    CHECK(accepts(9, {"a"}) == row.may_remove);
    CHECK(accepts(2, {"a"}) == row.may_add);
    CHECK(accepts(2, {"a", "b", "c"}) == row.may_remove);
  }
}

TEST_CASE("an event is checked against its own type and version") {
  SchemaRegistry registry;
  registry.add({"order", 1, {"id", "total"}});
  registry.add({"order", 2, {"id"}});
  registry.check(order(R"({"id":1,"total":null})"));
  registry.check(order(R"({"id":1})", 2));
  check_mentions(refusal_of([&] { registry.check(order(R"({"id":1,"x":{"total":1}})")); }),
                 {"order: Payload.total is required", "version 1"});
  CHECK_THROWS_AS(registry.check(order("[]", 2)), Error);
  check_mentions(refusal_of([&] { registry.check(Event({.type = "order"}, Bytes{})); }),
                 {"must be JSON"});
  registry.check(Event({.type = "other"}));
  registry.check(Event({.subject = "untyped"}));
  CHECK(registry.unregistered_versions() == 0);
  registry.check(order("null", 3));
  CHECK(registry.unregistered_versions() == 1);
}

TEST_CASE("a JSON Schema error names the path and the rule but never the value") {
  const std::string schema =
      R"({"$schema":"http://json-schema.org/draft-07/schema#","$id":"https://example.com/o",
      "properties":{"id":{"type":"integer"},"pattern":{"$ref":"#/definitions/code"},
                    "lines":{"items":{"$ref":"#"},"uniqueItems":true},"kind":{"enum":["a",{"pattern":"b"}]}},
      "definitions":{"code":{"pattern":"^[a-z]+$"}}})";
  CHECK(breach(schema,
               R"({"id":1,"pattern":"ok","kind":{"pattern":"b"},"lines":[{"id":2},{"id":3}]})")
            .empty());
  check_mentions(breach(schema, R"({"lines":[{"id":"1"}]})"),
                 {"order: Payload.lines.0.id", "type"});
  check_mentions(breach(schema, R"({"lines":[{"a":1,"b":2},{"b":2.0,"a":1}]})"),
                 {"Payload.lines", "twice"});
  const std::string message = breach(schema, R"({"pattern":"SECRET"})");
  check_mentions(message, {"Payload.pattern", "must match ^[a-z]+$"});
  CHECK(!contains(message, "SECRET"));
  CHECK(!breach("false", "1").empty());
  CHECK(
      !breach(
           R"({"$schema":"http://json-schema.org/draft-04/schema#","maximum":1,"exclusiveMaximum":true})",
           "1")
           .empty());
}

TEST_CASE("a JSON Schema that cannot be fully enforced is refused") {
  for (const auto& [schema, reason] :
       {std::pair("{", "JSON"),
        {"[]", "object"},
        {R"({"type":"thing"})", "not valid"},
        {R"({"$ref":"https://example.com/s"})", "nothing is fetched"},
        {R"({"$ref":"#/no"})", "points at nothing"},
        {R"({"$ref":"#"})", "itself"},
        {R"({"anyOf":[{"not":{"$ref":"#"}}]})", "itself"},
        {R"({"pattern":"("})", "pattern"},
        {R"({"patternProperties":{"^([a-z]+_?)+$":{}}})", "repeats a group"},
        {R"({"patternProperties":{"(":{}}})", "patternProperties"},
        {R"({"properties":{"a":{"prefixItems":[]}}})", "draft 7"}}) {
    check_mentions(refusal_of([&text = schema] { breach(text, "1"); }), {reason});
  }
}

TEST_CASE("the largest payloads neither crash nor stall a JSON Schema") {
  const std::string text = '"' + std::string(1'000'000, '1') + '"';
  CHECK(!breach(R"({"pattern":"^(1+)+x$","format":"date-time"})", text).empty());
  CHECK(!breach(R"({"patternProperties":{"^1*$":{}}})", "{" + text + ":1}").empty());
  CHECK(breach(R"({"minimum":0,"enum":[18446744073709551615]})", "18446744073709551615").empty());
  CHECK(breach(R"({"uniqueItems":true})", "[9007199254740992,9007199254740993]").empty());
  const std::string forks =
      R"({"oneOf":[{"items":{"$ref":"#"}},{"items":{"$ref":"#"},"type":"null"},{"contains":{"$ref":"#"},"minItems":2}]})";
  check_mentions(breach(forks, std::string(100, '[') + std::string(100, ']')), {"too many steps"});
  std::string numbers = "[0";
  for (int i = 1; i < 140'000; ++i) numbers += "," + std::to_string(i);
  CHECK(breach(R"({"uniqueItems":true})", numbers + "]").empty());
  CHECK(breach(R"({"items":{"$ref":"#"}})", std::string(128, '[') + std::string(128, ']')).empty());
}

}  // namespace busway::test
