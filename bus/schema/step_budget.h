#pragma once

#include <cstdint>

#include "base/fail.h"

namespace busway {

/// Limits the work of checking one payload. A step is about as much work as testing one keyword.
/// Counting steps instead of time gives every host the same verdict.
class StepBudget {
 public:
  explicit StepBudget(std::size_t payload_bytes) : left_(50'000 + 64 * payload_bytes) {}

  /// Returns false, and leaves no steps, if there are not enough.
  [[nodiscard]] bool try_spend(std::uint64_t steps) {
    const bool is_enough = steps <= left_;
    left_ = is_enough ? left_ - steps : 0;
    return is_enough;
  }

  /// Throws Error if there are not enough steps left.
  void spend(std::uint64_t steps) {
    if (!try_spend(steps)) refuse("it takes too many steps");
  }

 private:
  std::uint64_t left_;
};

}  // namespace busway
