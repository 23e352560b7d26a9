#include "service/webhooks/delivery_outlet.h"

#include "service/config/authorization.h"

namespace busway::service {
namespace {

// With this, a slow endpoint keeps 64 KiB of its backlog in memory, and a fast one 2 MiB.
constexpr std::size_t bytes_per_slot = 2048;

}  // namespace

bool DeliveryOutlet::Queue::is_low() const {
  return pending_deliveries.size() <= capacity / 2 && bytes <= capacity * bytes_per_slot / 2;
}

void DeliveryOutlet::Queue::put_back(PendingDelivery pending) {
  bytes += pending.bytes_in_memory();
  pending_deliveries.push_front(std::move(pending));
}

PageSize DeliveryOutlet::space(QueueKind kind) {
  const MutexLock lock(outlet_mutex);
  const Queue& queue = queue_of(kind);
  if (!queue.is_low()) return {0, 0};
  return {queue.capacity - queue.pending_deliveries.size(),
          queue.capacity * bytes_per_slot - queue.bytes};
}

void DeliveryOutlet::add(QueueKind kind, std::vector<PendingDelivery> pending_deliveries,
                         bool more) {
  const MutexLock lock(outlet_mutex);
  Queue& queue = queue_of(kind);
  for (PendingDelivery& pending : pending_deliveries) {
    queue.bytes += pending.bytes_in_memory();
    queue.pending_deliveries.push_back(std::move(pending));
  }
  queue.wake_when_low = more;
}

DeliveryOutlet::Queue& DeliveryOutlet::next_queue() {
  if (queues.at(turn_ % 2).pending_deliveries.empty()) ++turn_;
  return queues.at(turn_ % 2);
}

PendingDelivery DeliveryOutlet::pop_and_authorize(const Tenant& tenant, const Webhook& webhook) {
  Queue& queue = next_queue();
  ++turn_;
  PendingDelivery pending = std::move(queue.pending_deliveries.front());
  queue.pending_deliveries.pop_front();
  queue.bytes -= pending.bytes_in_memory();
  const Event& event = pending.entry->event();
  const AccessDecision decision =
      check_access(tenant, role_of(webhook), {event.type(), event.source(), webhook.id()});
  pending.next_state.reset();
  if (decision == AccessDecision::allowed) return pending;
  pending.next_state = DeliveryState::denied;
  pending.delivery.set_error(decision == AccessDecision::above_role
                                 ? "the subscription's role may not receive the channel"
                                 : "a policy denies it");
  pending.note_attempt({}).set_is_unsent(true);
  return pending;
}

}  // namespace busway::service
