#include "bus/schema/json_schema.h"

#include "base/fail.h"
#include "base/text.h"
#include "bus/event/json_document.h"
#include "bus/schema/schema_compiler.h"
#include "bus/schema/validator.h"

namespace busway {

struct JsonSchema::Compiled {
  Compiled(std::string_view root_text, TextMap other_texts)
      : text(root_text), texts(std::move(other_texts)) {
    source.parse(text);
    NamedDocuments roots;
    for (const auto& [name, other_text] : texts) {
      sources.emplace_back().parse(other_text);
      roots.emplace_back(name, &sources.back().root());
    }
    schema = compile_schema(source.root(), roots);
  }

  const std::string text;
  const TextMap texts;
  JsonDocument source;
  std::deque<JsonDocument> sources;
  CompiledSchema schema;
};

JsonSchema::JsonSchema(std::string_view text, const TextMap& documents) {
  try {
    compiled_ = std::make_unique<Compiled>(text, documents);
  } catch (const Error& failure) {
    refuse("the JSON Schema is not valid: {}", failure.what());
  }
}

JsonSchema::~JsonSchema() = default;

std::string JsonSchema::first_violation(const JsonDocument& payload) const {
  try {
    const std::optional<Violation> violation =
        validate_json(compiled_->schema.subschemas.front(), payload.root(),
                      StepBudget(payload.root().source.size()));
    if (!violation) return {};
    return fmt::format("Payload{} breaks the JSON Schema: it {}",
                       printable(payload.path_to(*violation->value)), violation->rule);
  } catch (const Error& failure) {
    return fmt::format("Payload cannot be checked against the JSON Schema: {}", failure.what());
  }
}

}  // namespace busway
