#pragma once

#include "service/config/config_cache.h"
#include "service/log/intake.h"

namespace busway::service {

inline constexpr std::string_view capture_name = "busway-capture";

/// Logs events that are published directly on the bus, if a subscription or one of the patterns
/// matches them. An event that cannot be logged becomes a dead letter of the bus. Throws Error.
Subscription start_capture(Bus& bus, ConfigCache& config, EventIntake& intake, Counters& counters,
                           const std::vector<std::string>& patterns);

}  // namespace busway::service
