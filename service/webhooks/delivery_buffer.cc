#include "service/webhooks/delivery_buffer.h"

#include "service/config/authorization.h"
#include "service/webhooks/retry_schedule.h"
#include "service/webhooks/signed_request.h"

namespace busway::service {
namespace {

constexpr std::size_t max_capacity = 1024;
// With this, a slow endpoint keeps 64 KiB of its backlog in memory, and a fast one 2 MiB.
constexpr std::size_t bytes_per_slot = 2048;
// The worker is woken after this delay, so that results that arrive together share one write.
constexpr auto collection_delay = 5ms;

}  // namespace

bool DeliveryBuffer::Queue::is_low() const {
  return pending_deliveries.size() <= capacity / 2 && bytes <= capacity * bytes_per_slot / 2;
}

PageSize DeliveryBuffer::space(QueueKind kind) {
  const MutexLock lock(mutex_);
  const Queue& queue = queue_of(kind);
  if (!queue.is_low()) return {0, 0};
  return {queue.capacity - queue.pending_deliveries.size(),
          queue.capacity * bytes_per_slot - queue.bytes};
}

void DeliveryBuffer::add(QueueKind kind, std::vector<PendingDelivery> pending_deliveries,
                         bool more) {
  const MutexLock lock(mutex_);
  Queue& queue = queue_of(kind);
  for (PendingDelivery& pending : pending_deliveries) {
    queue.bytes += pending.entry->bytes().size();
    queue.pending_deliveries.push_back(std::move(pending));
  }
  queue.wake_when_low = more;
}

std::vector<PendingDelivery> DeliveryBuffer::take_back_before(std::uint64_t seq) {
  const MutexLock lock(mutex_);
  Queue& queue = queue_of(QueueKind::first_attempts);
  const auto old = std::ranges::stable_partition(
      queue.pending_deliveries,
      [&](const PendingDelivery& pending) { return pending.entry->seq >= seq; });
  std::vector<PendingDelivery> taken(std::move_iterator(old.begin()),
                                     std::move_iterator(old.end()));
  queue.pending_deliveries.erase(old.begin(), old.end());
  for (const PendingDelivery& pending : taken) queue.bytes -= pending.entry->bytes().size();
  return taken;
}

std::vector<PendingDelivery> DeliveryBuffer::take_finished() {
  const MutexLock lock(mutex_);
  return std::exchange(finished_, {});
}

std::size_t DeliveryBuffer::in_flight() const {
  const MutexLock lock(mutex_);
  return in_flight_;
}

bool DeliveryBuffer::has_waiting() const {
  const MutexLock lock(mutex_);
  return !queues_[0].pending_deliveries.empty() || !queues_[1].pending_deliveries.empty();
}

std::optional<PendingDelivery> DeliveryBuffer::pop(std::size_t window) {
  MutexLock lock(mutex_);
  if (queues_.at(++turn_ % 2).pending_deliveries.empty()) ++turn_;
  Queue& queue = queues_.at(turn_ % 2);
  if (in_flight_ >= window || queue.pending_deliveries.empty()) return {};
  // This is checked under the lock. So once a stopping owner has seen none in flight, no other
  // starts.
  const std::shared_ptr<Owner> owner = owner_.lock();
  if (!owner || !owner->may_send()) return {};
  std::optional<PendingDelivery> pending = std::move(queue.pending_deliveries.front());
  queue.pending_deliveries.pop_front();
  queue.bytes -= pending->entry->bytes().size();
  ++in_flight_;
  const bool wants_more = queue.is_low() && std::exchange(queue.wake_when_low, false);
  lock.unlock();
  if (wants_more) owner->wake_by({});
  return pending;
}

std::optional<WebhookRequest> DeliveryBuffer::next_request(Throttle throttle) {
  while (true) {
    const ConfigSnapshotPtr snapshot = config_.trusted();
    const Tenant* tenant = snapshot ? snapshot->with_id(tenant_id_) : nullptr;
    const Webhook* webhook = tenant == nullptr ? nullptr : find_in(tenant->webhooks, subscription_);
    if (webhook == nullptr || !webhook->enabled()) return {};
    const Secrets& secrets = *tenant->secrets.at(subscription_);
    if (!secrets.signing) return {};
    const bool is_throttled = throttle >= (is_slow_ ? Throttle::slow_sources : Throttle::all);
    std::optional<PendingDelivery> pending = pop(is_throttled ? 1 : webhook->max_in_flight());
    if (!pending) return {};
    const Event& event = pending->entry->event();
    const AccessDecision decision =
        check_access(*tenant, role_of(*webhook), {event.type(), event.source(), subscription_});
    if (decision != AccessDecision::allowed) {
      finish(*std::move(pending), DeliveryState::denied,
             decision == AccessDecision::above_role
                 ? "the subscription's role may not receive the channel"
                 : "a policy denies it");
      continue;
    }
    try {
      WebhookRequest request =
          make_signed_request(*webhook, secrets, *pending->entry, pending->delivery.replay());
      request.needs_new_connection = std::exchange(pending->needs_new_connection, false);
      request.done = [self = shared_from_this(),
                      sent = *std::move(pending)](const AttemptResult& outcome) mutable {
        self->record_attempt(std::move(sent), outcome);
      };
      return request;
    } catch (const Error& error) {
      finish(*std::move(pending), DeliveryState::dead, error.what());
    }
  }
}

void DeliveryBuffer::record_attempt(PendingDelivery pending, const AttemptResult& outcome) {
  ++counters_.attempts;
  counters_.attempt_micros += outcome.took.count();
  stored::Delivery& delivery = pending.delivery;
  delivery.set_attempts(delivery.attempts() + 1);
  delivery.set_status(outcome.status);
  delivery.set_last_attempt(now_millis());
  delivery.clear_next_attempt();
  if (outcome.reused_connection_closed) {
    retry_on_new_connection(std::move(pending));
    return;
  }
  is_slow_ = outcome.took > 1s;
  {
    const MutexLock lock(mutex_);
    for (Queue& queue : queues_) {
      queue.capacity = is_slow_ ? min_capacity : std::min(queue.capacity + 1, max_capacity);
    }
  }
  std::optional<DeliveryState> next_state;
  if (!outcome.succeeded()) next_state = schedule_retry(delivery, outcome, retry_ladder_);
  finish(std::move(pending), next_state, outcome.error);
}

// The new connection cannot fail in the same way, so this happens at most once between two waits.
void DeliveryBuffer::retry_on_new_connection(PendingDelivery pending) {
  pending.delivery.set_immediate_retries(pending.delivery.immediate_retries() + 1);
  pending.needs_new_connection = true;
  MutexLock lock(mutex_);
  --in_flight_;
  Queue& queue = queue_of(QueueKind::retries);
  queue.bytes += pending.entry->bytes().size();
  queue.pending_deliveries.push_front(std::move(pending));
  lock.unlock();
  if (const std::shared_ptr<Owner> owner = owner_.lock()) owner->wake_by({});
}

void DeliveryBuffer::finish(PendingDelivery pending, std::optional<DeliveryState> next_state,
                            const std::string& error) {
  pending.next_state = next_state;
  pending.delivery.set_error(error);
  MutexLock lock(mutex_);
  --in_flight_;
  finished_.push_back(std::move(pending));
  const bool is_first = finished_.size() == 1;
  lock.unlock();
  if (const std::shared_ptr<Owner> owner = is_first ? owner_.lock() : nullptr)
    owner->wake_by(deadline_after(collection_delay));
}

}  // namespace busway::service
