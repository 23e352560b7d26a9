#include "service/webhooks/endpoint_policy.h"

#include "service/webhooks/retry_schedule.h"

namespace busway::service {
namespace {

constexpr std::chrono::milliseconds longest_probe_wait = 5min;
constexpr int status_gone = 410;

}  // namespace

EndpointPolicy::EndpointPolicy(std::span<const std::chrono::milliseconds> retry_ladder,
                               stored::EndpointHealth health)
    : retry_ladder_(retry_ladder),
      longest_wait_(retry_ladder.empty() ? longest_probe_wait
                                         : std::min(longest_probe_wait, retry_ladder.back())),
      outage_(std::move(health), longest_wait_) {}

Deadline EndpointPolicy::next_start() const {
  return is_gone_ ? no_deadline : std::max(pacer_.next_start(), outage_.next_probe());
}

void EndpointPolicy::note_start(Deadline now, std::uint32_t max_per_second) {
  pacer_.note_start(now, max_per_second);
  outage_.note_start();
}

std::optional<DeliveryState> EndpointPolicy::note_outcome(stored::Delivery& delivery,
                                                          const AttemptResult& outcome,
                                                          Deadline now, Millis unix_now) {
  const bool others_get_through = last_success_ >= delivery.last_attempt();
  delivery.set_attempts(delivery.attempts() + 1);
  delivery.set_status(outcome.status);
  delivery.set_error(outcome.error);
  delivery.set_last_attempt(unix_now);
  delivery.clear_next_attempt();
  if (outcome.succeeded()) {
    last_success_ = unix_now;
    pacer_.note_success(now);
    outage_.note_success();
    return {};
  }
  is_gone_ = is_gone_ || outcome.status == status_gone;
  if (outcome.status == status_gone || outcome.reused_connection_closed)
    return schedule_uncounted_retry(delivery, 0ms);

  const bool asks_to_slow_down =
      outcome.status == 429 || (outcome.retry_after > 0ms && is_temporary(outcome));
  if (asks_to_slow_down) pacer_.note_slow_down(now - outcome.took, now, outcome.retry_after);
  const bool is_uncounted = asks_to_slow_down && others_get_through;
  if (concerns_endpoint(outcome)) {
    outage_.note_failure(delivery, !is_uncounted && !can_retry(delivery, outcome, retry_ladder_),
                         now);
    if (outage_.is_failing()) {
      delivery.set_met_outage(true);
      return schedule_uncounted_retry(delivery, 0ms);
    }
  }
  if (!is_uncounted) return schedule_retry(delivery, outcome, retry_ladder_);
  // The wait grows, so that an event that is always refused does not keep slowing the others.
  const std::chrono::milliseconds backoff =
      100ms * (1U << std::min(delivery.uncounted_attempts(), 16U));
  return schedule_uncounted_retry(delivery,
                                  std::max(outcome.retry_after, std::min(backoff, longest_wait_)));
}

void EndpointPolicy::resume() {
  is_gone_ = false;
  pacer_ = {};
  outage_.reset_backoff();
}

}  // namespace busway::service
