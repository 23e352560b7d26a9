#pragma once

#include <optional>
#include <string>

#include "bus/schema/subschema.h"

namespace busway {

struct Violation {
  const JsonNode* value;
  /// The rule that the value breaks, as in "must be at least 5". It never quotes the payload.
  std::string rule;
};

/// Returns nothing if the value satisfies the schema. Throws Error if the budget runs out.
std::optional<Violation> validate_json(const Subschema& schema, const JsonNode& value,
                                       StepBudget budget);

}  // namespace busway
