#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tests/chaos/journal.h"

namespace busway::chaos {

/// What subscribers did is summed over the groups.
struct Verdict {
  std::uint64_t confirmed = 0;
  /// Those of them that were scheduled.
  std::uint64_t scheduled = 0;
  std::uint64_t failed_attempts = 0;
  std::uint64_t duplicated = 0;
  /// Calls that a freeze interrupted, and that went on after their key had been given to another.
  std::uint64_t overlapping = 0;

  std::uint64_t lost = 0;
  /// Events that nobody published.
  std::uint64_t invented = 0;
  /// Events that were first tried before an earlier event of their key had been handled.
  std::uint64_t misordered = 0;
  /// Calls that began after a call for the same key with a higher fencing token.
  std::uint64_t unfenced = 0;
  /// Calls for a scheduled event before it was due.
  std::uint64_t early = 0;
  /// The first few violations of each kind.
  std::vector<std::string> examples;

  /// The longest that any group went without an event, faults included.
  std::int64_t longest_stall_ms = 0;
  /// The longest from the end of a fault until every group had an event that was sent after it.
  std::int64_t slowest_resume_ms = 0;
  std::string slowest_resume_after;

  [[nodiscard]] std::uint64_t violations() const {
    return lost + invented + misordered + unfenced + early;
  }
};

/// Compares the publishers' journals with the members'. It uses none of Busway.
Verdict check(const History& history);

}  // namespace busway::chaos
