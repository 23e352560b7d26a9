#include "service/webhooks/delivery_buffer.h"

#include "service/webhooks/post.h"

namespace busway::service {
namespace {

constexpr std::size_t most_capacity = 1024;
// So a slow endpoint holds 64 KiB of its backlog in memory, and a fast one 2 MiB.
constexpr std::size_t bytes_per_place = 2048;
// Outcomes that come together share one write.
constexpr auto collection_delay = 5ms;

}  // namespace

bool DeliveryBuffer::Line::is_low() const {
  return pending_deliveries.size() <= capacity / 2 && bytes <= capacity * bytes_per_place / 2;
}

PageSize DeliveryBuffer::room(Side side) {
  const std::scoped_lock lock(mutex_);
  const Line& own = line(side);
  if (!own.is_low()) return {0, 0};
  return {own.capacity - own.pending_deliveries.size(), own.capacity * bytes_per_place - own.bytes};
}

void DeliveryBuffer::add(Side side, std::vector<PendingDelivery> pending_deliveries, bool more) {
  const std::scoped_lock lock(mutex_);
  Line& own = line(side);
  for (PendingDelivery& pending : pending_deliveries) {
    own.bytes += pending.entry->bytes().size();
    own.pending_deliveries.push_back(std::move(pending));
  }
  own.tell_when_low = more;
}

std::vector<PendingDelivery> DeliveryBuffer::take_back_before(std::uint64_t seq) {
  const std::scoped_lock lock(mutex_);
  Line& own = line(Side::fresh);
  const auto old = std::ranges::stable_partition(
      own.pending_deliveries,
      [&](const PendingDelivery& pending) { return pending.entry->seq >= seq; });
  std::vector<PendingDelivery> taken(std::move_iterator(old.begin()),
                                     std::move_iterator(old.end()));
  own.pending_deliveries.erase(old.begin(), old.end());
  for (const PendingDelivery& pending : taken) own.bytes -= pending.entry->bytes().size();
  return taken;
}

std::vector<PendingDelivery> DeliveryBuffer::take_finished() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(finished_, {});
}

std::size_t DeliveryBuffer::in_flight() const {
  const std::scoped_lock lock(mutex_);
  return in_flight_;
}

bool DeliveryBuffer::has_waiting() const {
  const std::scoped_lock lock(mutex_);
  return !lines_[0].pending_deliveries.empty() || !lines_[1].pending_deliveries.empty();
}

std::optional<PendingDelivery> DeliveryBuffer::pop(std::size_t window) {
  std::unique_lock lock(mutex_);
  if (lines_.at(++turn_ % 2).pending_deliveries.empty()) ++turn_;
  Line& own = lines_.at(turn_ % 2);
  if (in_flight_ >= window || own.pending_deliveries.empty()) return {};
  // Asked under the lock, so that a keeper that has seen none in flight can rely on that.
  const std::shared_ptr<Keeper> keeper = keeper_.lock();
  if (!keeper || !keeper->may_send()) return {};
  std::optional<PendingDelivery> pending = std::move(own.pending_deliveries.front());
  own.pending_deliveries.pop_front();
  own.bytes -= pending->entry->bytes().size();
  ++in_flight_;
  const bool wants_more = own.is_low() && std::exchange(own.tell_when_low, false);
  lock.unlock();
  if (wants_more) keeper->attend_by({});
  return pending;
}

std::optional<Post> DeliveryBuffer::next_post(Restraint restraint) {
  while (true) {
    const ConfigSnapshotPtr view = core_.config_cache.trusted();
    const Tenant* tenant = view ? view->with_id(tenant_id_) : nullptr;
    const Webhook* webhook = tenant == nullptr ? nullptr : find_in(tenant->webhooks, subscription_);
    if (webhook == nullptr || !webhook->enabled()) return {};
    const Secrets& secrets = *tenant->secrets.at(subscription_);
    if (!secrets.signing) return {};
    const bool keeps_to_one = restraint >= (is_slow_ ? Restraint::slow_ones : Restraint::all);
    std::optional<PendingDelivery> pending = pop(keeps_to_one ? 1 : webhook->max_in_flight());
    if (!pending) return {};
    const Event& event = pending->entry->event();
    const Verdict verdict =
        judge(*tenant, role_of(*webhook), {event.type(), event.source(), subscription_});
    if (verdict != Verdict::allowed) {
      finish(*std::move(pending), DeliveryState::denied,
             verdict == Verdict::above_role ? "the subscription's role may not receive the channel"
                                            : "a policy denies it");
      continue;
    }
    try {
      Post post = make_post(*webhook, secrets, *pending->entry, pending->state.replay());
      post.needs_new_connection = std::exchange(pending->needs_new_connection, false);
      post.done = [self = shared_from_this(), sent = *std::move(pending)](
                      const Outcome& outcome) mutable { self->conclude(std::move(sent), outcome); };
      return post;
    } catch (const Error& error) {
      finish(*std::move(pending), DeliveryState::dead, error.what());
    }
  }
}

void DeliveryBuffer::conclude(PendingDelivery pending, const Outcome& outcome) {
  ++core_.counters.attempts;
  core_.counters.attempt_micros += outcome.took.count();
  stored::Delivery& state = pending.state;
  state.set_attempts(state.attempts() + 1);
  state.set_status(outcome.status);
  state.set_last_attempt(now_millis());
  state.clear_next_attempt();
  if (outcome.reused_connection_closed) {
    retry_on_new_connection(std::move(pending));
    return;
  }
  is_slow_ = outcome.took > 1s;
  {
    const std::scoped_lock lock(mutex_);
    for (Line& own : lines_) {
      own.capacity = is_slow_ ? least_capacity : std::min(own.capacity + 1, most_capacity);
    }
  }
  std::optional<DeliveryState> shelf;
  if (!outcome.succeeded()) {
    const auto wait = wait_after(outcome, state.attempts() - state.immediate_retries(),
                                 core_.options.retry_ladder);
    // The clock was rounded down.
    if (wait) state.set_next_attempt(state.last_attempt() + wait->count() + 1);
    shelf = wait ? DeliveryState::queued : DeliveryState::dead;
  }
  finish(std::move(pending), shelf, outcome.error);
}

// The new connection cannot fail in the same way, so this happens at most once between two waits.
void DeliveryBuffer::retry_on_new_connection(PendingDelivery pending) {
  pending.state.set_immediate_retries(pending.state.immediate_retries() + 1);
  pending.needs_new_connection = true;
  std::unique_lock lock(mutex_);
  --in_flight_;
  Line& own = line(Side::again);
  own.bytes += pending.entry->bytes().size();
  own.pending_deliveries.push_front(std::move(pending));
  lock.unlock();
  if (const std::shared_ptr<Keeper> keeper = keeper_.lock()) keeper->attend_by({});
}

void DeliveryBuffer::finish(PendingDelivery pending, std::optional<DeliveryState> shelf,
                            const std::string& error) {
  pending.next_state = shelf;
  pending.state.set_error(error);
  std::unique_lock lock(mutex_);
  --in_flight_;
  finished_.push_back(std::move(pending));
  const bool is_first = finished_.size() == 1;
  lock.unlock();
  if (const std::shared_ptr<Keeper> keeper = is_first ? keeper_.lock() : nullptr)
    keeper->attend_by(deadline_after(collection_delay));
}

}  // namespace busway::service
