#pragma once

#include <chrono>
#include <span>

#include "service/store/codec.h"
#include "service/store/store.h"
#include "service/webhooks/sender.h"

namespace busway::service {

/// Whether a failure is of a kind that is retried.
bool is_temporary(const AttemptResult& outcome);
/// Whether `schedule_retry` would return `queued`.
bool can_retry(const stored::Delivery& delivery, const AttemptResult& outcome,
               std::span<const std::chrono::milliseconds> ladder);

/// Decides what follows a failed attempt, which `delivery` already counts. If the error is
/// temporary and the ladder has a step left, it sets the time of the next attempt and returns
/// `queued`. Otherwise it returns `dead`. The wait is counted from the delivery's `last_attempt`.
DeliveryState schedule_retry(stored::Delivery& delivery, const AttemptResult& outcome,
                             std::span<const std::chrono::milliseconds> ladder);
/// Sets the time of the next attempt without using a step of the ladder, and returns `queued`.
DeliveryState schedule_uncounted_retry(stored::Delivery& delivery, std::chrono::milliseconds wait);
/// Makes a dead delivery due now, at the start of the ladder, and keeps its history.
void requeue_after_outage(stored::Delivery& delivery);

}  // namespace busway::service
