#pragma once

#include <cstdint>
#include <string>

#include "tests/chaos/journal.h"

namespace busway::chaos {

struct Verdict {
  std::uint64_t confirmed = 0;
  /// Summed over the names.
  std::uint64_t lost = 0;
  std::uint64_t duplicated = 0;
  std::uint64_t invented = 0;
  /// The longest that any name went without an event, faults included.
  std::int64_t longest_stall_ms = 0;
  /// The longest from a heal until every name had an event that was sent after it.
  std::int64_t slowest_resume_ms = 0;
  std::string slowest_resume_after;
  std::string first_loss;
};

/// Compares what publishers were told with what subscribers recorded. It uses none of Busway.
Verdict check(const Evidence& evidence);

}  // namespace busway::chaos
