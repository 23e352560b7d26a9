#include "bindings/nats/consume/group_membership.h"

#include "base/pattern.h"
#include "bindings/nats/group_state/group_expiry.h"
#include "bindings/nats/group_state/history_start.h"

namespace busway::nats {
namespace {

// The expiry is renewed first, so that the group is not deleted while this member joins it.
JoinedGroup join_group(NamespaceClient& client, const SubscriberConfig& config) {
  const jetstream::Api api = client.api();
  const std::string consumer = escape_group_name(config.name);
  if (config.named() && api.find_stream(client.layout().state_stream))
    renew_expiry(client, api, consumer);
  JoinedGroup joined = ConsumerGroups(client, api).join(config);
  if (config.options.expire_after) set_expiry(client, api, consumer, *config.options.expire_after);
  return joined;
}

}  // namespace

GroupMembership::GroupMembership(NamespaceClient& client, PeerDiscovery& peers,
                                 const SubscriberConfig& config)
    : GroupMembership(client, peers, config, join_group(client, config)) {}

GroupMembership::GroupMembership(NamespaceClient& client, PeerDiscovery& peers,
                                 const SubscriberConfig& config, JoinedGroup joined)
    : client_(client),
      peers_(peers),
      config_(config),
      consumer_(escape_group_name(config.name)),
      ack_wait_(joined.ack_wait),
      peer_(peers.join(consumer_)),
      group_(std::make_shared<records::ConsumerGroup>(std::move(joined.group))),
      floor_(group_->resume_after()),
      seen_through_(floor_.sequence()),
      generation_(client.connection().generation()) {
  if (config.named()) peers.announce_change(consumer_);
}

bool GroupMembership::is_owed(const ReceivedFrame& received, const jetstream::Api& api) {
  if (!received.recipient.empty() && received.recipient != consumer_) return false;
  if (owes(*group_, received.channel, received.stamp())) return true;
  // Another member may have added the channel since the record was read.
  if (received.stamp().sequence > group_valid_through_.sequence ||
      received.stamp().time > group_valid_through_.time) {
    reload(api);
  }
  return owes(*group_, received.channel, received.stamp());
}

bool GroupMembership::expects(std::string_view channel, const jetstream::MessageId& after) const {
  return owes(*group_, channel, after);
}

bool GroupMembership::lists_every_channel() const {
  return std::ranges::all_of(group_->channels(), [&](const auto& owed) {
    return std::ranges::any_of(config_.channels,
                               [&](const auto& own) { return covers(own, owed.pattern()); });
  });
}

std::optional<jetstream::ConsumerInfo> GroupMembership::find_consumer(
    const jetstream::Api& api) const {
  const std::string& events = client_.layout().events_stream;
  return api.find_stream(events) ? api.find_consumer(events, consumer_) : std::nullopt;
}

GroupMembership::Checked GroupMembership::check(const jetstream::Api& api) {
  const std::string& events = client_.layout().events_stream;
  const std::uint64_t generation = client_.connection().generation();
  const std::optional<jetstream::StreamInfo> stream = api.find_stream(events);
  const auto consumer = stream ? api.find_consumer(events, consumer_) : std::nullopt;
  Checked checked{.recreated = !consumer};
  if (!consumer) {
    set_group(ConsumerGroups(client_, api).join(config_, floor_).group);
  } else {
    floor_ = position_at(consumer->floor, *stream);
  }
  // A notice of a gap does not reach a member that is disconnected.
  const bool was_away = std::exchange(generation_, generation) != generation || !consumer;
  if (was_away && !config_.named() && stream) {
    const std::uint64_t first = first_untrimmed(client_, api, *stream);
    if (first > seen_through_ + 1) checked.gap_before = first;
  }
  if (consumer) seen_through_ = consumer->undelivered == 0 ? stream->last : consumer->delivered;
  return checked;
}

void GroupMembership::reload(const jetstream::Api& api) {
  if (!config_.named()) return;
  const jetstream::MessageId through = newest_;
  auto group = ConsumerGroups(client_, api).find(consumer_);
  set_group(group ? *std::move(group) : ConsumerGroups(client_, api).join(config_, floor_).group);
  group_valid_through_ = through;
}

std::shared_ptr<const records::ConsumerGroup> GroupMembership::group() const {
  const MutexLock lock(group_mutex_);
  return group_;
}

void GroupMembership::set_group(records::ConsumerGroup group) {
  const MutexLock lock(group_mutex_);
  group_ = std::make_shared<records::ConsumerGroup>(std::move(group));
}

void GroupMembership::leave() { peers_.leave(*peer_); }

}  // namespace busway::nats
