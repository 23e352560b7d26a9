#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace busway {

/// A compiled JSON Schema. Thread-safe.
class JsonSchema {
 public:
  /// Throws Error when the text is not a schema that can be checked in full.
  explicit JsonSchema(std::string_view text);
  JsonSchema(const JsonSchema&) = delete;
  JsonSchema& operator=(const JsonSchema&) = delete;
  ~JsonSchema();

  /// The first place and rule that valid JSON text breaks, or nothing. It quotes no value.
  [[nodiscard]] std::string first_breach(std::string_view payload) const;

 private:
  struct Compiled;
  std::unique_ptr<Compiled> compiled_;
};

}  // namespace busway
