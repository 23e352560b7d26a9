#include "service/webhooks/pull_buffer.h"

#include <ranges>

#include "base/uuid.h"
#include "service/webhooks/retry_schedule.h"
#include "service/webhooks/signed_request.h"

namespace busway::service {
namespace {

constexpr std::size_t most_bytes_per_pull = mebibyte;
// Past either limit, a subscription leases more only when it has no lease left.
constexpr std::size_t most_leased_bytes = 16 * mebibyte;
constexpr std::size_t most_leased_bytes_of_tenant = 64 * mebibyte;
constexpr std::size_t most_bytes_read_ahead_for_tenant = 64 * mebibyte;
// A subscription that is moving to another node waits this long for its consumers to settle.
constexpr auto longest_wind_down = 2s;

}  // namespace

PullBuffer::PullBuffer(const Context& context, std::string tenant_id, std::string subscription,
                       std::shared_ptr<TenantMemory> tenant_memory, std::weak_ptr<Owner> owner)
    : DeliveryOutlet(std::move(owner)),
      context_(context),
      tenant_id_(std::move(tenant_id)),
      subscription_(std::move(subscription)),
      tenant_memory_(std::move(tenant_memory)),
      lease_prefix_(fmt::format("{}.{}.", context.node, random_token().substr(0, 8))) {}

// The callers of the waiters that are left have timeouts of their own.
PullBuffer::~PullBuffer() {
  tenant_memory_->leased -= leased_bytes_;
  tenant_memory_->read_ahead -= read_ahead_bytes_;
}

bool PullBuffer::is_lease(std::string_view text) {
  return !take_until(text, '.').empty() && !take_until(text, '.').empty() &&
         parse_number<std::uint64_t>(text).has_value();
}

std::string PullBuffer::node_of(std::string_view lease) {
  return std::string(take_until(lease, '.'));
}

void PullBuffer::pull(const pull::Request& request, Answer answer) {
  {
    const MutexLock lock(outlet_mutex);
    last_pull_ = Clock::now();
    for (Queue& queue : queues)
      queue.capacity = std::max<std::size_t>(queue.capacity, std::size_t{3} * request.max_events());
    waiters_.push_back(
        {request, std::move(answer), deadline_after(std::chrono::milliseconds(request.wait_ms()))});
  }
  wake_owner_by(serve());
}

Deadline PullBuffer::offer(const Webhook& /*webhook*/) {
  {
    const MutexLock lock(outlet_mutex);
    if (Clock::now() >= first_expiry_) expire_leases();
  }
  return serve();
}

bool PullBuffer::note_memory(std::size_t held_bytes) {
  const MutexLock lock(outlet_mutex);
  const std::size_t bytes = held_bytes + queues[0].bytes + queues[1].bytes;
  tenant_memory_->read_ahead += bytes;
  tenant_memory_->read_ahead -= std::exchange(read_ahead_bytes_, bytes);
  const bool is_within_budget = tenant_memory_->read_ahead < most_bytes_read_ahead_for_tenant;
  const bool has_consumers = Clock::now() < last_pull_ + 1min;
  if (!is_within_budget || !has_consumers) {
    for (Queue& queue : queues) queue.capacity = min_capacity;
  }
  return is_within_budget;
}

Deadline PullBuffer::serve() {
  const ConfigSnapshotPtr snapshot = context_.config.trusted();
  const Tenant* tenant = snapshot ? snapshot->with_id(tenant_id_) : nullptr;
  const Webhook* webhook = tenant == nullptr ? nullptr : find_in(tenant->webhooks, subscription_);
  const std::shared_ptr<Owner> owner = living_owner();
  std::vector<std::pair<Answer, std::vector<Grant>>> answers;
  MutexLock lock(outlet_mutex);
  const bool is_served = webhook != nullptr && owner && owner->may_send();
  const std::uint64_t last_lease_before = last_lease_;
  Deadline next = no_deadline;
  const auto now = Clock::now();
  for (auto waiter = waiters_.begin(); waiter != waiters_.end();) {
    std::vector<Grant> grants =
        is_served ? grant(*tenant, *webhook, waiter->request) : std::vector<Grant>();
    if (is_served && grants.empty() && now < waiter->until) {
      next = std::min(next, (waiter++)->until);
      continue;
    }
    answers.emplace_back(std::move(waiter->answer), std::move(grants));
    waiter = waiters_.erase(waiter);
  }
  if (!waiters_.empty() && pacer_.next_start() > now) next = std::min(next, pacer_.next_start());
  next = std::min(next, first_expiry_);
  if (!finished_.empty()) next = {};
  for (Queue& queue : queues) {
    if (last_lease_ != last_lease_before && queue.take_wish_for_more()) next = {};
  }
  lock.unlock();
  for (const auto& [answer, grants] : answers)
    answer(is_served ? describe(*webhook, grants) : pull::Reply());
  return next;
}

bool PullBuffer::may_lease_more(const Webhook& webhook) const {
  return leases_.empty() ||
         (leases_.size() < webhook.max_in_flight() && leased_bytes_ < most_leased_bytes &&
          tenant_memory_->leased < most_leased_bytes_of_tenant);
}

std::vector<PullBuffer::Grant> PullBuffer::grant(const Tenant& tenant, const Webhook& webhook,
                                                 const pull::Request& request) {
  std::vector<Grant> grants;
  const auto now = Clock::now();
  const Deadline expires = now + std::chrono::milliseconds(request.lease_ms());
  for (std::size_t bytes = 0; webhook.enabled() && grants.size() < request.max_events() &&
                              bytes < most_bytes_per_pull && may_lease_more(webhook) &&
                              pacer_.next_start() <= now &&
                              !next_queue().pending_deliveries.empty();) {
    PendingDelivery pending = pop_and_authorize(tenant, webhook);
    if (pending.next_state) {
      finished_.push_back(std::move(pending));
      continue;
    }
    pacer_.note_start(now, webhook.max_per_second());
    const std::size_t size = pending.bytes_in_memory();
    bytes += size;
    leased_bytes_ += size;
    tenant_memory_->leased += size;
    grants.push_back({++last_lease_, pending.entry_to_deliver(), pending.delivery.replay(),
                      pending.delivery.attempts() + 1});
    leases_.emplace(last_lease_, Lease{std::move(pending), now, expires});
    first_expiry_ = std::min(first_expiry_, expires);
  }
  return grants;
}

pull::Reply PullBuffer::describe(const Webhook& webhook, std::span<const Grant> grants) {
  pull::Reply reply;
  reply.set_is_served(true);
  std::string& body = *reply.mutable_body();
  body = R"({"items":[)";
  pull::Settlement unreadable;
  for (const Grant& grant : grants) {
    const std::size_t size_before = body.size();
    std::string lease = lease_prefix_ + std::to_string(grant.number);
    try {
      fmt::format_to(
          std::back_inserter(body), R"({}{{"lease":"{}","id":"{}","attempt":{},"event":)",
          reply.leases().empty() ? "\n" : ",\n", lease,
          DeliveryId{subscription_, grant.entry->seq, grant.replay}.to_string(), grant.attempt);
      append_delivery_body(body, webhook, *grant.entry);
      body += '}';
      reply.add_leases(std::move(lease));
    } catch (const Error& error) {
      body.resize(size_before);
      pull::Settlement::Item& item = *unreadable.add_items();
      item.set_lease(lease);
      item.set_action(pull::Settlement::REJECT);
      item.set_error(error.what());
    }
  }
  body += "\n]}";
  if (!unreadable.items().empty()) settle(unreadable);
  return reply;
}

pull::Reply PullBuffer::settle(const pull::Settlement& settlement) {
  pull::Reply reply;
  reply.set_is_served(true);
  MutexLock lock(outlet_mutex);
  // Backwards, so that released events are put back in their order.
  for (const pull::Settlement::Item& item : std::views::reverse(settlement.items())) {
    const std::string_view text = item.lease();
    const auto number = text.starts_with(lease_prefix_)
                            ? parse_number<std::uint64_t>(text.substr(lease_prefix_.size()))
                            : std::nullopt;
    const auto lease = leases_.find(number.value_or(0));
    if (lease == leases_.end()) {
      reply.add_leases(item.lease());
    } else if (item.action() == pull::Settlement::EXTEND) {
      lease->second.expires = deadline_after(std::chrono::milliseconds(settlement.lease_ms()));
      first_expiry_ = std::min(first_expiry_, lease->second.expires);
    } else if (item.action() == pull::Settlement::RELEASE) {
      queue_of(QueueKind::first_attempts).put_back(end_lease(lease));
    } else {
      finish(lease, item);
    }
  }
  lock.unlock();
  wake_owner_by({});
  return reply;
}

PendingDelivery PullBuffer::end_lease(Leases::iterator lease) {
  PendingDelivery pending = std::move(lease->second.pending);
  leases_.erase(lease);
  leased_bytes_ -= pending.bytes_in_memory();
  tenant_memory_->leased -= pending.bytes_in_memory();
  return pending;
}

void PullBuffer::finish(Leases::iterator lease, const pull::Settlement::Item& outcome) {
  ++context_.counters.attempts;
  const auto duration =
      std::chrono::duration_cast<std::chrono::microseconds>(Clock::now() - lease->second.began);
  PendingDelivery& pending = finished_.emplace_back(end_lease(lease));
  stored::Delivery& delivery = pending.delivery;
  delivery.set_seq(pending.entry->seq);
  delivery.set_attempts(delivery.attempts() + 1);
  delivery.set_last_attempt(now_millis());
  delivery.clear_next_attempt();
  delivery.clear_error();
  if (outcome.action() != pull::Settlement::ACK) note_failure(pending, outcome);
  pending.note_attempt(duration);
}

// A consumer that names its own delay also decides when to give up, so that uses no step of the
// retry ladder.
void PullBuffer::note_failure(PendingDelivery& pending,
                              const pull::Settlement::Item& outcome) const {
  stored::Delivery& delivery = pending.delivery;
  const bool is_rejected = outcome.action() == pull::Settlement::REJECT;
  const char* usual_error =
      is_rejected ? "the consumer rejected it" : "the consumer asked for a retry";
  delivery.set_error(outcome.error().empty() ? usual_error : outcome.error());
  if (is_rejected) {
    pending.next_state = DeliveryState::dead;
  } else if (outcome.has_delay_ms()) {
    pending.next_state =
        schedule_uncounted_retry(delivery, std::chrono::milliseconds(outcome.delay_ms()));
  } else {
    pending.next_state = schedule_retry(delivery, {}, context_.options.retry_ladder);
  }
}

// An expiry uses a step of the ladder, so that an event that kills its consumers becomes a dead
// letter in the end. The lease was the wait.
void PullBuffer::expire_leases() {
  pull::Settlement::Item expired;
  expired.set_action(pull::Settlement::RETRY);
  expired.set_error("its lease expired");
  first_expiry_ = no_deadline;
  const auto now = Clock::now();
  for (auto lease = leases_.begin(); lease != leases_.end();) {
    if (lease->second.expires > now) {
      first_expiry_ = std::min(first_expiry_, (lease++)->second.expires);
      continue;
    }
    finish(lease++, expired);
    if (finished_.back().next_state == DeliveryState::queued)
      finished_.back().delivery.set_next_attempt(now_millis());
  }
}

PullBuffer::Results PullBuffer::take_results() {
  const MutexLock lock(outlet_mutex);
  return {std::exchange(finished_, {})};
}

bool PullBuffer::wind_down() {
  serve();
  const MutexLock lock(outlet_mutex);
  if (!ends_at_) ends_at_ = deadline_after(longest_wind_down);
  return leases_.empty() || Clock::now() >= *ends_at_;
}

}  // namespace busway::service
