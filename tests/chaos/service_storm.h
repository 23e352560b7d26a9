#pragma once

#include "tests/chaos/storm.h"
#include "tests/support/deployment.h"

namespace busway::chaos {

/// Kills and pauses a service's nodes, and its NATS servers, during intake and delivery. On NATS
/// one of three nodes dies for good halfway. The consumers of a pull subscription are killed too. A
/// second tenant, with a small log, has a dead endpoint and a paused one that must get everything
/// at the end. Prints what it found, and returns whether nothing was lost.
bool run_service_storm(rig::Mode mode, const StormSettings& settings);

}  // namespace busway::chaos
