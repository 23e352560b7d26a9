#pragma once

#include <string>

#include "bus/event/json_document.h"

namespace busway {

/// Returns a text that is the same for two values only if JSON Schema calls them equal. The order
/// of members and the spelling of numbers do not matter.
std::string canonical_form(const JsonNode& value);

}  // namespace busway
