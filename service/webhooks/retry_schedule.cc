#include "service/webhooks/retry_schedule.h"

#include "base/jitter.h"

namespace busway::service {

DeliveryState schedule_retry(stored::Delivery& delivery, const AttemptResult& outcome,
                             std::span<const std::chrono::milliseconds> ladder) {
  const int status = outcome.status;
  const bool is_temporary =
      status == 0 ? !outcome.blocked
                  : status == 408 || status == 425 || status == 429 || status / 100 == 5;
  const std::uint32_t step = delivery.attempts() - delivery.immediate_retries();
  if (!is_temporary || step > ladder.size()) return DeliveryState::dead;
  const std::chrono::milliseconds wait =
      std::max(jittered(ladder[step - 1], 0.8, 1.2), outcome.retry_after);
  // One millisecond is added because `last_attempt` was rounded down.
  delivery.set_next_attempt(delivery.last_attempt() + wait.count() + 1);
  return DeliveryState::queued;
}

}  // namespace busway::service
