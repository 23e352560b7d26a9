#include "bindings/nats/consume/group_membership.h"

#include "base/jitter.h"
#include "base/pattern.h"

namespace busway::nats {

using namespace std::chrono_literals;

GroupMembership::GroupMembership(NamespaceClient& client, PeerDiscovery& peers,
                                 const SubscriberConfig& config)
    : GroupMembership(client, peers, config, ConsumerGroups(client, client.api()).join(config)) {}

GroupMembership::GroupMembership(NamespaceClient& client, PeerDiscovery& peers,
                                 const SubscriberConfig& config, JoinedGroup membership)
    : client_(client),
      peers_(peers),
      config_(config),
      consumer_(escape_group_name(config.name)),
      ack_wait_(membership.ack_wait),
      peer_(peers.join(consumer_, config.channels)),
      name_(std::move(membership.name)),
      floor_(name_.resume_after()),
      seen_through_(floor_.sequence()),
      generation_(client.connection().generation()) {
  if (config.named()) peers.announce_change(consumer_);
}

GroupMembership::Claim GroupMembership::judge(const ReceivedFrame& received,
                                              const jetstream::Api& api) {
  if (!received.recipient.empty() && received.recipient != consumer_) return Claim::nobodys;
  const bool is_listed = matches_any(config_.channels, received.channel);
  // Another member may have widened the name, or an operator narrowed it, since it was read.
  const bool is_newer = received.stamp().sequence > name_valid_through_.sequence ||
                        received.stamp().time > name_valid_through_.time;
  if (is_newer && (!is_listed || !owes(name_, received.channel, received.stamp()))) {
    reload(api);
  }
  if (!owes(name_, received.channel, received.stamp())) return Claim::nobodys;
  if (is_listed) return Claim::mine;
  return is_overdue(received) ? Claim::overdue : Claim::others;
}

bool GroupMembership::is_overdue(const ReceivedFrame& received) {
  const auto now = Clock::now();
  const auto timeout = config_.bus->jetstream.unclaimed_timeout;
  // Handed-back frames return within seconds, so a longer pause means that somebody took them.
  const auto was_taken = [&](const Unclaimed& entry) { return now - entry.last_seen > 1min; };
  if (now - unclaimed_swept_at_ > 10s) {
    unclaimed_swept_at_ = now;
    std::erase_if(unclaimed_, [&](const auto& entry) { return was_taken(entry.second); });
    peer_->forget_answers_before(now - 1min);
  }
  Unclaimed& channel = unclaimed_[received.channel];
  const auto claimed = was_taken(channel) ? now : peer_->last_answer(received.channel);
  channel.last_seen = now;
  if (claimed > channel.since) {
    channel.since = claimed;
    channel.frames = 0;
  }
  if (received.delivered.deliveries == 1) ++channel.frames;
  if (now - channel.asked_at > std::min<std::chrono::milliseconds>(timeout / 4, 1s)) {
    channel.asked_at = now;
    peers_.ask(*peer_, received.channel);
  }
  using std::chrono::milliseconds;
  const milliseconds age =
      Time::now().to_chrono<milliseconds>() - received.stamp().time.to_chrono<milliseconds>();
  return std::min(age, std::chrono::floor<milliseconds>(now - channel.since)) > timeout;
}

// The server redelivers before it delivers anything new, so many frames must come round seldom.
// It serves members in turn, so frames that keep their order could pass the right one for ever.
std::chrono::milliseconds GroupMembership::hand_back_delay(const ReceivedFrame& received) const {
  const auto returns = static_cast<std::int64_t>(received.delivered.deliveries);
  const auto longest = std::min(20ms * returns, 2000ms) +
                       std::min(10ms * unclaimed_.at(received.channel).frames, 18'000ms);
  return jittered(longest, 0.5, 1);
}

bool GroupMembership::expects(std::string_view channel, const jetstream::MessageId& after) const {
  return matches_any(config_.channels, channel) && owes(name_, channel, after);
}

bool GroupMembership::is_shared() {
  if (!config_.named() || config_.options.exclusive) return false;
  const auto now = Clock::now();
  if (now - asked_at_ > 250ms) {
    asked_at_ = now;
    peers_.ask(*peer_);
  }
  return peer_->last_answer() > now - 1s;
}

GroupMembership::Checked GroupMembership::check(const jetstream::Api& api) {
  const std::string& events = client_.layout().events_stream;
  const std::uint64_t generation = client_.connection().generation();
  const std::optional<jetstream::StreamInfo> stream = api.find_stream(events);
  const auto consumer = stream ? api.find_consumer(events, consumer_) : std::nullopt;
  Checked checked{.recreated = !consumer};
  if (!consumer) {
    set_name(ConsumerGroups(client_, api).join(config_, floor_).name);
  } else {
    floor_ = position_at(consumer->floor, *stream);
  }
  // Word of a gap does not reach a member that is cut off.
  const bool was_away = std::exchange(generation_, generation) != generation || !consumer;
  if (was_away && !config_.named() && stream && stream->first > seen_through_ + 1) {
    checked.gap_before = stream->first;
  }
  if (consumer) seen_through_ = consumer->undelivered == 0 ? stream->last : consumer->delivered;
  return checked;
}

void GroupMembership::reload(const jetstream::Api& api) {
  if (!config_.named()) return;
  const jetstream::MessageId through = newest_;
  auto name = ConsumerGroups(client_, api).find(consumer_);
  set_name(name ? *std::move(name) : ConsumerGroups(client_, api).join(config_, floor_).name);
  name_valid_through_ = through;
}

bool GroupMembership::may_have_checkpoint(const ReceivedFrame& received) const {
  return config_.named() && (received.delivered.deliveries > 1 ||
                             received.stamp().sequence <= name_.delivered_before());
}

records::ConsumerGroup GroupMembership::name() const {
  const std::scoped_lock lock(name_mutex_);
  return name_;
}

void GroupMembership::set_name(records::ConsumerGroup name) {
  const std::scoped_lock lock(name_mutex_);
  name_ = std::move(name);
}

Checkpoints GroupMembership::checkpoints() const {
  const std::scoped_lock lock(name_mutex_);
  return {client_, consumer_, name_.incarnation()};
}

void GroupMembership::leave() { peers_.leave(*peer_); }

}  // namespace busway::nats
