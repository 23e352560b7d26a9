#pragma once

#include <cstdint>

namespace busway::chaos {

struct StormSettings {
  std::uint64_t seed = 1;
  /// The run goes on until it has had both this many faults and this many confirmed events.
  int faults = 200;
  std::uint64_t events = 5'000'000;
  int longest_fault_seconds = 7;
  /// A network namespace for each process, and with that, partitions.
  bool namespaces = false;
  bool plant_loss = false;
};

/// Prints what it does, and the checker's verdict. True when the run met the bar.
bool run_storm(const StormSettings& settings);

}  // namespace busway::chaos
