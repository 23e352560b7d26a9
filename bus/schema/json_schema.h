#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <busway/text_map.h>

#include "bus/event/json_document.h"

namespace busway {

/// A compiled JSON Schema. Thread-safe.
class JsonSchema {
 public:
  /// The texts must have passed compact_json. `documents` is as in Schema. Throws Error if it is
  /// not a schema that can be checked in full.
  JsonSchema(std::string_view text, const TextMap& documents);
  JsonSchema(const JsonSchema&) = delete;
  JsonSchema& operator=(const JsonSchema&) = delete;
  ~JsonSchema();

  /// Describes the first rule that the payload breaks, and where, or returns an empty string. The
  /// description never quotes a value.
  [[nodiscard]] std::string first_violation(const JsonDocument& payload) const;

 private:
  struct Compiled;
  std::unique_ptr<Compiled> compiled_;
};

}  // namespace busway
