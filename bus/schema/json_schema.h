#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace busway {

/// A compiled JSON Schema. Thread-safe.
class JsonSchema {
 public:
  /// The text must have passed compact_json. Throws Error if it is not a schema that can be checked
  /// in full.
  explicit JsonSchema(std::string_view text);
  JsonSchema(const JsonSchema&) = delete;
  JsonSchema& operator=(const JsonSchema&) = delete;
  ~JsonSchema();

  /// Describes the first rule that the payload breaks, and where, or returns an empty string. The
  /// payload must be valid JSON. The description never quotes a value.
  [[nodiscard]] std::string first_violation(std::string_view payload) const;

 private:
  struct Compiled;
  std::unique_ptr<Compiled> compiled_;
};

}  // namespace busway
