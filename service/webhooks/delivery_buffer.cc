#include "service/webhooks/delivery_buffer.h"

#include "service/webhooks/signed_request.h"

namespace busway::service {
namespace {

constexpr std::size_t max_capacity = 1024;
// The worker is woken after this delay, so that results that arrive together share one write.
constexpr auto collection_delay = 5ms;

}  // namespace

DeliveryBuffer::Results DeliveryBuffer::take_results() {
  const MutexLock lock(outlet_mutex);
  return {std::exchange(finished_, {}), policy_.outage().health(), policy_.outage().last_failure(),
          policy_.is_gone()};
}

void DeliveryBuffer::note_requeued(int count) {
  const MutexLock lock(outlet_mutex);
  policy_.outage().note_requeued(count);
}

void DeliveryBuffer::resume() {
  const MutexLock lock(outlet_mutex);
  policy_.resume();
}

bool DeliveryBuffer::wind_down() {
  const MutexLock lock(outlet_mutex);
  return in_flight_ == 0;
}

Deadline DeliveryBuffer::offer(const Webhook& webhook) {
  MutexLock lock(outlet_mutex);
  if (!webhook.enabled() || next_queue().pending_deliveries.empty()) return no_deadline;
  lock.unlock();
  sender_.offer(shared_from_this());
  lock.lock();
  // The sender takes nothing while the configuration cache is stale, so the offer is repeated.
  return deadline_after(in_flight_ == 0 ? 200ms : 2s);
}

std::optional<PendingDelivery> DeliveryBuffer::pop(const Tenant& tenant, const Webhook& webhook,
                                                   std::size_t window) {
  MutexLock lock(outlet_mutex);
  Queue& queue = next_queue();
  if (policy_.outage().is_failing()) window = 1;
  if (in_flight_ >= window || queue.pending_deliveries.empty()) return {};
  // This is checked under the lock. So once a stopping owner has seen none in flight, no other
  // starts.
  const std::shared_ptr<Owner> owner = living_owner();
  if (!owner || !owner->may_send()) return {};
  const Deadline now = Clock::now();
  if (const Deadline start = policy_.next_start(); start > now) {
    lock.unlock();
    owner->wake_by(start);
    return {};
  }
  PendingDelivery pending = pop_and_authorize(tenant, webhook);
  ++in_flight_;
  if (!pending.next_state) policy_.note_start(now, webhook.max_per_second());
  const bool wants_more = queue.take_wish_for_more();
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
      WebhookRequest request = make_signed_request(*tenant, *webhook, *pending->entry_to_deliver(),
                                                   pending->delivery.replay());
      request.needs_new_connection = std::exchange(pending->needs_new_connection, false);
      request.done = [self = shared_from_this(),
                      sent = *std::move(pending)](const AttemptResult& outcome) mutable {
        self->record_attempt(std::move(sent), outcome);
      };
      return request;
    } catch (const Error& error) {
      pending->next_state = DeliveryState::dead;
      pending->delivery.set_error(error.what());
      pending->note_attempt({}).set_is_unsent(true);
      finish_unsent(*std::move(pending));
    }
  }
}

void DeliveryBuffer::record_attempt(PendingDelivery pending, const AttemptResult& outcome) {
  ++counters_.attempts;
  counters_.attempt_micros += outcome.took.count();
  pending.delivery.set_seq(pending.entry->seq);
  Deadline wake_time;
  MutexLock lock(outlet_mutex);
  pending.next_state = policy_.note_outcome(pending.delivery, outcome, Clock::now(), now_millis());
  stored::Attempt& attempt = pending.note_attempt(outcome.took);
  if (!outcome.reply.empty()) attempt.set_reply(outcome.reply);
  if (outcome.reused_connection_closed) {
    // A new connection cannot fail in the same way, so this happens at most once between two waits.
    pending.needs_new_connection = true;
    --in_flight_;
    queue_of(QueueKind::retries).put_back(std::move(pending));
  } else {
    is_slow_ = outcome.took > 1s || policy_.outage().is_failing();
    for (Queue& queue : queues)
      queue.capacity = is_slow_ ? min_capacity : std::min(queue.capacity + 1, max_capacity);
    wake_time = finish(std::move(pending));
  }
  lock.unlock();
  wake_owner_by(wake_time);
}

void DeliveryBuffer::finish_unsent(PendingDelivery pending) {
  MutexLock lock(outlet_mutex);
  const Deadline wake_time = finish(std::move(pending));
  lock.unlock();
  wake_owner_by(wake_time);
}

Deadline DeliveryBuffer::finish(PendingDelivery pending) {
  --in_flight_;
  finished_.push_back(std::move(pending));
  return finished_.size() == 1 ? deadline_after(collection_delay) : no_deadline;
}

}  // namespace busway::service
