#include "eventing/webhooks/tray.h"

#include "eventing/webhooks/post.h"

namespace busway::eventing {
namespace {

constexpr std::size_t most_capacity = 1024;
// So a slow endpoint holds 64 KiB of its backlog in memory, and a fast one 2 MiB.
constexpr std::size_t bytes_per_place = 2048;
// Outcomes that come together share one write.
constexpr auto collection_delay = 5ms;

}  // namespace

bool Tray::Line::is_low() const {
  return parcels.size() <= capacity / 2 && bytes <= capacity * bytes_per_place / 2;
}

PageSize Tray::room(Side side) {
  const std::scoped_lock lock(mutex_);
  const Line& own = line(side);
  if (!own.is_low()) return {0, 0};
  return {own.capacity - own.parcels.size(), own.capacity * bytes_per_place - own.bytes};
}

void Tray::add(Side side, std::vector<Parcel> parcels, bool more) {
  const std::scoped_lock lock(mutex_);
  Line& own = line(side);
  for (Parcel& parcel : parcels) {
    own.bytes += parcel.entry->bytes().size();
    own.parcels.push_back(std::move(parcel));
  }
  own.tell_when_low = more;
}

std::vector<Parcel> Tray::take_back_before(std::uint64_t seq) {
  const std::scoped_lock lock(mutex_);
  Line& own = line(Side::fresh);
  const auto old = std::ranges::stable_partition(
      own.parcels, [&](const Parcel& parcel) { return parcel.entry->seq >= seq; });
  std::vector<Parcel> taken(std::move_iterator(old.begin()), std::move_iterator(old.end()));
  own.parcels.erase(old.begin(), old.end());
  for (const Parcel& parcel : taken) own.bytes -= parcel.entry->bytes().size();
  return taken;
}

std::vector<Parcel> Tray::take_finished() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(finished_, {});
}

std::size_t Tray::in_flight() const {
  const std::scoped_lock lock(mutex_);
  return in_flight_;
}

bool Tray::has_waiting() const {
  const std::scoped_lock lock(mutex_);
  return !lines_[0].parcels.empty() || !lines_[1].parcels.empty();
}

std::optional<Parcel> Tray::pop(std::size_t window) {
  std::unique_lock lock(mutex_);
  if (lines_.at(++turn_ % 2).parcels.empty()) ++turn_;
  Line& own = lines_.at(turn_ % 2);
  if (in_flight_ >= window || own.parcels.empty()) return {};
  // Asked under the lock, so that a keeper that has seen none in flight can rely on that.
  const std::shared_ptr<Keeper> keeper = keeper_.lock();
  if (!keeper || !keeper->may_send()) return {};
  std::optional<Parcel> parcel = std::move(own.parcels.front());
  own.parcels.pop_front();
  own.bytes -= parcel->entry->bytes().size();
  ++in_flight_;
  const bool wants_more = own.is_low() && std::exchange(own.tell_when_low, false);
  lock.unlock();
  if (wants_more) keeper->attend_by({});
  return parcel;
}

std::optional<Post> Tray::next_post(Restraint restraint) {
  while (true) {
    const ViewPtr view = core_.directory.trusted();
    const Tenant* tenant = view ? view->with_id(tenant_id_) : nullptr;
    const Hook* hook = tenant == nullptr ? nullptr : find_in(tenant->hooks, subscription_);
    if (hook == nullptr || !hook->enabled()) return {};
    const Secrets& secrets = *tenant->secrets.at(subscription_);
    if (!secrets.signing) return {};
    const bool keeps_to_one = restraint >= (is_slow_ ? Restraint::slow_ones : Restraint::all);
    std::optional<Parcel> parcel = pop(keeps_to_one ? 1 : hook->max_in_flight());
    if (!parcel) return {};
    const Event& event = parcel->entry->event();
    const Verdict verdict =
        judge(*tenant, role_of(*hook), {event.type(), event.source(), subscription_});
    if (verdict != Verdict::allowed) {
      finish(*std::move(parcel), Shelf::denied,
             verdict == Verdict::above_role ? "the subscription's role may not receive the channel"
                                            : "a policy denies it");
      continue;
    }
    try {
      Post post = make_post(*hook, secrets, *parcel->entry, parcel->state.replay());
      post.needs_new_connection = std::exchange(parcel->needs_new_connection, false);
      post.done = [self = shared_from_this(), sent = *std::move(parcel)](
                      const Outcome& outcome) mutable { self->conclude(std::move(sent), outcome); };
      return post;
    } catch (const Error& error) {
      finish(*std::move(parcel), Shelf::dead, error.what());
    }
  }
}

void Tray::conclude(Parcel parcel, const Outcome& outcome) {
  ++core_.counters.attempts;
  core_.counters.attempt_micros += outcome.took.count();
  stored::Delivery& state = parcel.state;
  state.set_attempts(state.attempts() + 1);
  state.set_status(outcome.status);
  state.set_last_attempt(now_millis());
  state.clear_next_attempt();
  if (outcome.reused_connection_closed) {
    retry_on_new_connection(std::move(parcel));
    return;
  }
  is_slow_ = outcome.took > 1s;
  {
    const std::scoped_lock lock(mutex_);
    for (Line& own : lines_) {
      own.capacity = is_slow_ ? least_capacity : std::min(own.capacity + 1, most_capacity);
    }
  }
  std::optional<Shelf> shelf;
  if (!outcome.succeeded()) {
    const auto wait = wait_after(outcome, state.attempts() - state.immediate_retries(),
                                 core_.options.retry_ladder);
    // The clock was rounded down.
    if (wait) state.set_next_attempt(state.last_attempt() + wait->count() + 1);
    shelf = wait ? Shelf::queued : Shelf::dead;
  }
  finish(std::move(parcel), shelf, outcome.error);
}

// The new connection cannot fail in the same way, so this happens at most once between two waits.
void Tray::retry_on_new_connection(Parcel parcel) {
  parcel.state.set_immediate_retries(parcel.state.immediate_retries() + 1);
  parcel.needs_new_connection = true;
  std::unique_lock lock(mutex_);
  --in_flight_;
  Line& own = line(Side::again);
  own.bytes += parcel.entry->bytes().size();
  own.parcels.push_front(std::move(parcel));
  lock.unlock();
  if (const std::shared_ptr<Keeper> keeper = keeper_.lock()) keeper->attend_by({});
}

void Tray::finish(Parcel parcel, std::optional<Shelf> shelf, const std::string& error) {
  parcel.shelf = shelf;
  parcel.state.set_error(error);
  std::unique_lock lock(mutex_);
  --in_flight_;
  finished_.push_back(std::move(parcel));
  const bool is_first = finished_.size() == 1;
  lock.unlock();
  if (const std::shared_ptr<Keeper> keeper = is_first ? keeper_.lock() : nullptr)
    keeper->attend_by(deadline_after(collection_delay));
}

}  // namespace busway::eventing
