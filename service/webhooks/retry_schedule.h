#pragma once

#include <chrono>
#include <span>

#include "service/store/codec.h"
#include "service/store/store.h"
#include "service/webhooks/sender.h"

namespace busway::service {

/// Decides what follows a failed attempt, which `delivery` already counts. If the error is
/// temporary and the ladder has a step left, it sets the time of the next attempt and returns
/// `queued`. Otherwise it returns `dead`. The wait is counted from the delivery's `last_attempt`.
DeliveryState schedule_retry(stored::Delivery& delivery, const AttemptResult& outcome,
                             std::span<const std::chrono::milliseconds> ladder);

}  // namespace busway::service
