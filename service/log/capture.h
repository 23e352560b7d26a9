#pragma once

#include "service/core.h"

namespace busway::service {

inline constexpr std::string_view capture_name = "busway-capture";

/// Logs what is published straight on the bus, where a subscription or the options ask for it.
/// What it cannot log becomes one of the bus's dead letters. Throws Error.
Subscription start_capture(Core& core);

}  // namespace busway::service
