#pragma once

#include <cstdint>
#include <string>

#include <busway/options.h>

#include "tests/chaos/journal.h"

// The programs under test. Each writes its journal to standard output.
namespace busway::chaos {

struct ClientSettings {
  /// `publisher`, `scheduler`, or the group to join: `keyed`, `unordered`, `exclusive` or `narrow`.
  std::string role;
  std::string address;
  /// A publisher's or a scheduler's number.
  std::uint64_t number = 0;
  int events_a_second = 0;
  /// `misorder` makes the keyed group unordered, `early` makes the scheduler halve its delays, and
  /// `no-parking` gives the keyed group no budget for parking. Anything else changes nothing.
  std::string variant;
};

/// Defaults, but for a stream so small that it is trimmed all the time.
BusOptions client_options();

EventId id_of(const Event& event);

/// A member stops cleanly on SIGTERM. The others run until they are killed.
void run_client(const ClientSettings& settings);

}  // namespace busway::chaos
