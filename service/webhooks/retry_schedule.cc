#include "service/webhooks/retry_schedule.h"

#include "base/jitter.h"

namespace busway::service {
namespace {

std::uint32_t ladder_step(const stored::Delivery& delivery) {
  return delivery.attempts() - delivery.uncounted_attempts();
}

DeliveryState queue_after(stored::Delivery& delivery, std::chrono::milliseconds wait) {
  // One millisecond is added because `last_attempt` was rounded down.
  delivery.set_next_attempt(delivery.last_attempt() + wait.count() + 1);
  return DeliveryState::queued;
}

}  // namespace

bool is_temporary(const AttemptResult& outcome) {
  const int status = outcome.status;
  return status == 0 ? !outcome.blocked
                     : status == 408 || status == 425 || status == 429 || status / 100 == 5;
}

bool can_retry(const stored::Delivery& delivery, const AttemptResult& outcome,
               std::span<const std::chrono::milliseconds> ladder) {
  return is_temporary(outcome) && ladder_step(delivery) <= ladder.size();
}

DeliveryState schedule_retry(stored::Delivery& delivery, const AttemptResult& outcome,
                             std::span<const std::chrono::milliseconds> ladder) {
  if (!can_retry(delivery, outcome, ladder)) return DeliveryState::dead;
  return queue_after(delivery, std::max(jittered(ladder[ladder_step(delivery) - 1], 0.8, 1.2),
                                        outcome.retry_after));
}

DeliveryState schedule_uncounted_retry(stored::Delivery& delivery, std::chrono::milliseconds wait) {
  delivery.set_uncounted_attempts(delivery.uncounted_attempts() + 1);
  return queue_after(delivery, wait);
}

void requeue_after_outage(stored::Delivery& delivery) {
  delivery.set_uncounted_attempts(delivery.attempts());
  delivery.set_met_outage(true);
  queue_after(delivery, 0ms);
}

}  // namespace busway::service
