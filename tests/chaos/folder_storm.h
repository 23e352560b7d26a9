#pragma once

#include "tests/chaos/storm.h"

namespace busway::chaos {

/// Kills a program that uses a bus in a folder, again and again while it publishes and handles
/// events. With `cuts_power`, each kill also loses what was not synced. Prints what it found, and
/// returns whether every confirmed event was handled, and in order.
bool run_folder_storm(bool cuts_power, const StormSettings& settings);

/// That program. `disk` is "real", "volatile" or "lying". Run 0 only handles what is left.
void run_folder_client(const std::string& scratch, std::uint64_t run, const std::string& disk);

}  // namespace busway::chaos
