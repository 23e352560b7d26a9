#pragma once

#include <string>

#include "tests/chaos/storm.h"

namespace busway::chaos {

/// Under load, replaces clients of the released commit with this version's, one at a time, and then
/// goes back. Between the two, it checks that a released member refuses a group that has parked
/// events. Prints what it does, and returns whether the run passed.
bool run_upgrade(const std::string& released_client, const StormSettings& settings);

}  // namespace busway::chaos
