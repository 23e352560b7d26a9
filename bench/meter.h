#pragma once

#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <vector>

#include "tests/support/process.h"
#include "tests/support/waiting.h"

namespace busway::bench {

/// What one run measured.
struct Sample {
  Sample(double figure) : figures{figure} {}  // NOLINT(*-explicit-*)

  std::vector<double> figures;
  /// These cover the publishers and subscribers, but no server. Both are 0 when not measured.
  double cpu_nanos_per_event = 0;
  double peak_bytes = 0;
};

/// Measures this process from its construction on, and the children that end meanwhile.
class Meter {
 public:
  Meter();

  /// Waits for programs that do the work. The peak memory is then theirs, added up. Throws when one
  /// fails.
  void await(std::initializer_list<rig::Process*> processes);

  /// Its figure is events a second.
  [[nodiscard]] Sample finish(std::int64_t events) const;

 private:
  std::chrono::nanoseconds cpu_at_start_;
  std::uint64_t peak_of_children_ = 0;
  rig::Stopwatch stopwatch_;
};

}  // namespace busway::bench
