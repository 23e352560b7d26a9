#pragma once

#include <string>
#include <vector>

#include "service/config/subscription_filter.h"

// Decides which channels of the bus the service must capture.
namespace busway::service {

/// The channels and patterns of the bus that a filter can match.
std::vector<std::string> bus_channels_of(const Filter& filter);

/// The channels and patterns that the subscriptions, paused or not, and `patterns` need. The result
/// is sorted, and none of it covers another. Past 256, those that begin alike are replaced by one
/// pattern, because the NATS server checks each message against every one.
std::vector<std::string> channels_to_capture(const ConfigSnapshot& snapshot,
                                             const std::vector<std::string>& patterns);

}  // namespace busway::service
