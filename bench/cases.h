#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/harness.h"
#include "bench/load.h"
#include "bench/servers.h"

namespace busway::bench {

struct Settings {
  /// The address of a server that the user runs. When it is empty, the cases start their own.
  std::string nats;
  /// Multiplies the number of events.
  double scale = 1;
  /// A load given on the command line, which replaces the usual cases.
  std::optional<Load> custom;

  /// The user's server, or one of the benchmark's own with default settings.
  [[nodiscard]] Address server() const;
  /// The load with this many events, scaled. The faster side of a case gets more, so that each run
  /// lasts long enough to time.
  [[nodiscard]] Load sized(Load load, double events) const;
};

using Cases = std::vector<Case>;

/// Nothing starts until a case is run.
Cases all_cases(const Settings& settings);

void add_own_event_cases(const Settings& settings, Cases& cases);
void add_folder_cases(const Settings& settings, Cases& cases);
void add_inproc_cases(const Settings& settings, Cases& cases);
void add_jetstream_cases(const Settings& settings, Cases& cases);
void add_group_cases(const Settings& settings, Cases& cases);
void add_bus_neighbour_cases(const Settings& settings, Cases& cases);
void add_cli_cases(const Settings& settings, Cases& cases);
void add_service_cases(const Settings& settings, Cases& cases);
void add_pull_cases(const Settings& settings, Cases& cases);
void add_tenant_cases(const Settings& settings, Cases& cases);
void add_neighbour_cases(const Settings& settings, Cases& cases);
void add_width_cases(const Settings& settings, Cases& cases);
void add_lookup_cases(const Settings& settings, Cases& cases);
void add_custom_cases(const Settings& settings, Cases& cases);

}  // namespace busway::bench
