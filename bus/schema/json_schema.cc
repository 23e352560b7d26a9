#include "bus/schema/json_schema.h"

#include "base/fail.h"
#include "base/text.h"
#include "bus/schema/json_document.h"
#include "bus/schema/schema_compiler.h"
#include "bus/schema/validator.h"

namespace busway {

struct JsonSchema::Compiled {
  explicit Compiled(std::string_view text) : source(text), schema(compile_schema(source.root())) {}

  JsonDocument source;
  CompiledSchema schema;
};

JsonSchema::JsonSchema(std::string_view text) {
  try {
    compiled_ = std::make_unique<Compiled>(text);
  } catch (const Error& failure) {
    refuse("the JSON Schema is not valid: {}", failure.what());
  }
}

JsonSchema::~JsonSchema() = default;

std::string JsonSchema::first_violation(std::string_view payload) const {
  try {
    const JsonDocument document(payload);
    const std::optional<Violation> violation = validate_json(
        compiled_->schema.subschemas.front(), document.root(), StepBudget(payload.size()));
    if (!violation) return {};
    return fmt::format("Payload{} breaks the JSON Schema: it {}",
                       printable(document.path_to(*violation->value)), violation->rule);
  } catch (const Error& failure) {
    return fmt::format("Payload cannot be checked against the JSON Schema: {}", failure.what());
  }
}

}  // namespace busway
