#include <busway/schemas.h>

#include "tests/unit/generators.h"

namespace busway::test {
namespace {

Event order(const std::string& payload, std::uint32_t version = 0) {
  return Event({.type = "order", .version = version}, Json{payload});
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

}  // namespace busway::test
