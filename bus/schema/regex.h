#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "bus/schema/step_budget.h"

namespace busway {

/// A regular expression of a JSON Schema, whose work is charged to a StepBudget. Thread-safe.
///
/// RE2 runs the expressions that it can, because it takes linear time on any text. PCRE2 runs those
/// with look-around, back-references or large repeats.
class Regex {
 public:
  /// The pattern has ECMA-262's meaning. With `prefer_re2_syntax`, a pattern that is valid for RE2
  /// has RE2's meaning instead. Throws Error if the pattern is not valid.
  Regex(std::string_view pattern, bool prefer_re2_syntax);
  Regex(const Regex&) = delete;
  Regex& operator=(const Regex&) = delete;
  ~Regex();

  [[nodiscard]] std::string_view pattern() const { return pattern_; }
  /// Whether any part of the text, which must be UTF-8, matches. Throws Error if the budget runs
  /// out.
  [[nodiscard]] bool search(std::string_view text, StepBudget& budget) const;

 private:
  struct Compiled;
  std::string pattern_;
  std::unique_ptr<Compiled> compiled_;
};

}  // namespace busway
