#include "service/config/config_snapshot.h"
#include "tests/common/checks.h"

namespace busway::test {

TEST_CASE("a stored schema that its own $schema does not allow keeps the meaning that it had") {
  for (const char* text :
       {R"({"$schema":"https://example.com/own","items":{"maximum":5}})",
        R"({"$schema":"http://json-schema.org/draft-07/schema#","definitions":{"n":{"maximum":5}},
            "items":{"$id":"item.json","allOf":[{"$ref":"#/definitions/n"}]}})"}) {
    service::stored::Type type;
    type.set_type("order");
    service::stored::Type::Version& version = *type.add_versions();
    version.set_version(1);
    version.set_json_schema(text);
    const service::TypeRules rules(type);
    rules.registry.check(Event({.type = "order"}, Json{"[5]"}));
    check_mentions(refusal_of([&] { rules.registry.check(Event({.type = "order"}, Json{"[6]"})); }),
                   {"at most 5"});
  }
}

}  // namespace busway::test
