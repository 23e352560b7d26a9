#include "service/webhooks/delivery_buffer.h"

#include "service/config/authorization.h"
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

DeliveryBuffer::Results DeliveryBuffer::take_results() {
  const MutexLock lock(mutex_);
  return {std::exchange(finished_, {}), policy_.outage().health(), policy_.outage().last_failure(),
          policy_.is_gone()};
}

void DeliveryBuffer::note_requeued(int count) {
  const MutexLock lock(mutex_);
  policy_.outage().note_requeued(count);
}

void DeliveryBuffer::resume() {
  const MutexLock lock(mutex_);
  policy_.resume();
}

std::size_t DeliveryBuffer::in_flight() const {
  const MutexLock lock(mutex_);
  return in_flight_;
}

bool DeliveryBuffer::has_waiting() const {
  const MutexLock lock(mutex_);
  return !queues_[0].pending_deliveries.empty() || !queues_[1].pending_deliveries.empty();
}

std::optional<PendingDelivery> DeliveryBuffer::pop(const Tenant& tenant, const Webhook& webhook,
                                                   std::size_t window) {
  MutexLock lock(mutex_);
  if (queues_.at(turn_ % 2).pending_deliveries.empty()) ++turn_;
  Queue& queue = queues_.at(turn_ % 2);
  if (policy_.outage().is_failing()) window = 1;
  if (in_flight_ >= window || queue.pending_deliveries.empty()) return {};
  // This is checked under the lock. So once a stopping owner has seen none in flight, no other
  // starts.
  const std::shared_ptr<Owner> owner = owner_.lock();
  if (!owner || !owner->may_send()) return {};
  const Deadline now = Clock::now();
  if (const Deadline start = policy_.next_start(); start > now) {
    lock.unlock();
    owner->wake_by(start);
    return {};
  }
  ++turn_;
  std::optional<PendingDelivery> pending = std::move(queue.pending_deliveries.front());
  queue.pending_deliveries.pop_front();
  queue.bytes -= pending->entry->bytes().size();
  ++in_flight_;
  const Event& event = pending->entry->event();
  const AccessDecision decision =
      check_access(tenant, role_of(webhook), {event.type(), event.source(), subscription_});
  if (decision == AccessDecision::allowed) {
    pending->next_state.reset();
    policy_.note_start(now, webhook.max_per_second());
  } else {
    pending->next_state = DeliveryState::denied;
    pending->delivery.set_error(decision == AccessDecision::above_role
                                    ? "the subscription's role may not receive the channel"
                                    : "a policy denies it");
  }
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
    std::optional<PendingDelivery> pending =
        pop(*tenant, *webhook, is_throttled ? 1 : webhook->max_in_flight());
    if (!pending) return {};
    if (pending->next_state) {
      finish_unsent(*std::move(pending));
      continue;
    }
    try {
      WebhookRequest request =
          make_signed_request(*tenant, *webhook, *pending->entry, pending->delivery.replay());
      request.needs_new_connection = std::exchange(pending->needs_new_connection, false);
      request.done = [self = shared_from_this(),
                      sent = *std::move(pending)](const AttemptResult& outcome) mutable {
        self->record_attempt(std::move(sent), outcome);
      };
      return request;
    } catch (const Error& error) {
      pending->next_state = DeliveryState::dead;
      pending->delivery.set_error(error.what());
      finish_unsent(*std::move(pending));
    }
  }
}

void DeliveryBuffer::record_attempt(PendingDelivery pending, const AttemptResult& outcome) {
  ++counters_.attempts;
  counters_.attempt_micros += outcome.took.count();
  pending.delivery.set_seq(pending.entry->seq);
  Deadline wake_time;
  MutexLock lock(mutex_);
  pending.next_state = policy_.note_outcome(pending.delivery, outcome, Clock::now(), now_millis());
  if (outcome.reused_connection_closed) {
    // A new connection cannot fail in the same way, so this happens at most once between two waits.
    pending.needs_new_connection = true;
    --in_flight_;
    Queue& queue = queue_of(QueueKind::retries);
    queue.bytes += pending.entry->bytes().size();
    queue.pending_deliveries.push_front(std::move(pending));
  } else {
    is_slow_ = outcome.took > 1s || policy_.outage().is_failing();
    for (Queue& queue : queues_)
      queue.capacity = is_slow_ ? min_capacity : std::min(queue.capacity + 1, max_capacity);
    wake_time = finish(std::move(pending));
  }
  lock.unlock();
  wake_owner_by(wake_time);
}

void DeliveryBuffer::finish_unsent(PendingDelivery pending) {
  MutexLock lock(mutex_);
  const Deadline wake_time = finish(std::move(pending));
  lock.unlock();
  wake_owner_by(wake_time);
}

Deadline DeliveryBuffer::finish(PendingDelivery pending) {
  --in_flight_;
  finished_.push_back(std::move(pending));
  return finished_.size() == 1 ? deadline_after(collection_delay) : no_deadline;
}

void DeliveryBuffer::wake_owner_by(Deadline time) const {
  if (const std::shared_ptr<Owner> owner = time == no_deadline ? nullptr : owner_.lock())
    owner->wake_by(time);
}

}  // namespace busway::service
