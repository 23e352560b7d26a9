#include "bindings/nats/standing.h"

#include "base/jitter.h"
#include "base/pattern.h"

namespace busway::nats {

using namespace std::chrono_literals;

Standing::Standing(Place& place, Presence& presence, const SubscriberPlan& plan)
    : Standing(place, presence, plan, Names(place, place.api()).join(plan)) {}

Standing::Standing(Place& place, Presence& presence, const SubscriberPlan& plan,
                   Membership membership)
    : place_(place),
      presence_(presence),
      plan_(plan),
      consumer_(escape_name(plan.name)),
      ack_wait_(membership.ack_wait),
      seat_(presence.sit(consumer_, plan.channels)),
      name_(std::move(membership.name)),
      floor_(name_.resume_after()),
      seen_through_(floor_.sequence()),
      generation_(place.connection().generation()) {
  if (plan.named()) presence.announce_change(consumer_);
}

Standing::Claim Standing::judge(const Arrival& arrival, const jetstream::Api& api) {
  if (!arrival.recipient.empty() && arrival.recipient != consumer_) return Claim::nobodys;
  const bool is_listed = matches_any(plan_.channels, arrival.channel);
  // Another member may have widened the name, or an operator narrowed it, since it was read.
  const bool is_newer = arrival.stamp().sequence > name_valid_through_.sequence ||
                        arrival.stamp().time > name_valid_through_.time;
  if (is_newer && (!is_listed || !owes(name_, arrival.channel, arrival.stamp()))) {
    reload(api);
  }
  if (!owes(name_, arrival.channel, arrival.stamp())) return Claim::nobodys;
  if (is_listed) return Claim::mine;
  return is_overdue(arrival) ? Claim::overdue : Claim::others;
}

bool Standing::is_overdue(const Arrival& arrival) {
  const auto now = Clock::now();
  const auto timeout = plan_.bus->jetstream.unclaimed_timeout;
  // Handed-back frames return within seconds, so a longer pause means that somebody took them.
  const auto was_taken = [&](const Unclaimed& entry) { return now - entry.last_seen > 1min; };
  if (now - unclaimed_swept_at_ > 10s) {
    unclaimed_swept_at_ = now;
    std::erase_if(unclaimed_, [&](const auto& entry) { return was_taken(entry.second); });
    seat_->forget_answers_before(now - 1min);
  }
  Unclaimed& channel = unclaimed_[arrival.channel];
  const auto claimed = was_taken(channel) ? now : seat_->last_answer(arrival.channel);
  channel.last_seen = now;
  if (claimed > channel.since) {
    channel.since = claimed;
    channel.frames = 0;
  }
  if (arrival.delivered.deliveries == 1) ++channel.frames;
  if (now - channel.asked_at > std::min<std::chrono::milliseconds>(timeout / 4, 1s)) {
    channel.asked_at = now;
    presence_.ask(*seat_, arrival.channel);
  }
  using std::chrono::milliseconds;
  const milliseconds age =
      Time::now().to_chrono<milliseconds>() - arrival.stamp().time.to_chrono<milliseconds>();
  return std::min(age, std::chrono::floor<milliseconds>(now - channel.since)) > timeout;
}

// The server redelivers before it delivers anything new, so many frames must come round seldom.
// It serves members in turn, so frames that keep their order could pass the right one for ever.
std::chrono::milliseconds Standing::hand_back_delay(const Arrival& arrival) const {
  const auto returns = static_cast<std::int64_t>(arrival.delivered.deliveries);
  const auto longest = std::min(20ms * returns, 2000ms) +
                       std::min(10ms * unclaimed_.at(arrival.channel).frames, 18'000ms);
  return jittered(longest, 0.5, 1);
}

bool Standing::expects(std::string_view channel, const jetstream::Stamp& after) const {
  return matches_any(plan_.channels, channel) && owes(name_, channel, after);
}

bool Standing::is_shared() {
  if (!plan_.named() || plan_.options.exclusive) return false;
  const auto now = Clock::now();
  if (now - asked_at_ > 250ms) {
    asked_at_ = now;
    presence_.ask(*seat_);
  }
  return seat_->last_answer() > now - 1s;
}

Standing::Checked Standing::check(const jetstream::Api& api) {
  const std::string& events = place_.layout().events_stream;
  const std::uint64_t generation = place_.connection().generation();
  const std::optional<jetstream::StreamInfo> stream = api.find_stream(events);
  const auto consumer = stream ? api.find_consumer(events, consumer_) : std::nullopt;
  Checked checked{.recreated = !consumer};
  if (!consumer) {
    set_name(Names(place_, api).join(plan_, floor_).name);
  } else {
    floor_ = mark_at(consumer->floor, *stream);
  }
  // Word of a gap does not reach a member that is cut off.
  const bool was_away = std::exchange(generation_, generation) != generation || !consumer;
  if (was_away && !plan_.named() && stream && stream->first > seen_through_ + 1) {
    checked.gap_before = stream->first;
  }
  if (consumer) seen_through_ = consumer->undelivered == 0 ? stream->last : consumer->delivered;
  return checked;
}

void Standing::reload(const jetstream::Api& api) {
  if (!plan_.named()) return;
  const jetstream::Stamp through = newest_;
  auto name = Names(place_, api).find(consumer_);
  set_name(name ? *std::move(name) : Names(place_, api).join(plan_, floor_).name);
  name_valid_through_ = through;
}

bool Standing::may_have_position(const Arrival& arrival) const {
  return plan_.named() &&
         (arrival.delivered.deliveries > 1 || arrival.stamp().sequence <= name_.delivered_before());
}

records::Name Standing::name() const {
  const std::scoped_lock lock(name_mutex_);
  return name_;
}

void Standing::set_name(records::Name name) {
  const std::scoped_lock lock(name_mutex_);
  name_ = std::move(name);
}

Positions Standing::positions() const {
  const std::scoped_lock lock(name_mutex_);
  return {place_, consumer_, name_.incarnation()};
}

void Standing::rise() { presence_.rise(*seat_); }

}  // namespace busway::nats
