#pragma once

#include <cstdint>
#include <string>

namespace busway::chaos {

struct StormSettings {
  std::uint64_t seed = 1;
  /// The run goes on until it has had both this many faults and this many confirmed events.
  int faults = 200;
  std::uint64_t events = 5'000'000;
  int longest_fault_seconds = 7;
  /// A network namespace for each process, and with that, partitions.
  bool namespaces = false;
  /// For each of the two publishers.
  int events_a_second = 5000;
  bool plant_loss = false;
  /// As in ClientSettings. It plants the other kinds of violation.
  std::string client_variant;
  /// Where to keep the journals and the clients' logs. Empty means that they are not kept.
  std::string keep_in;
};

/// Prints what it does, and the checker's verdict. Returns whether the run passed.
bool run_storm(const StormSettings& settings);

}  // namespace busway::chaos
