#pragma once

#include <memory>
#include <string>

#include "base/mutex.h"
#include "bindings/nats/consume/received_frame.h"
#include "bindings/nats/group_state/checkpoints.h"
#include "bindings/nats/group_state/consumer_groups.h"
#include "bindings/nats/group_state/peer_discovery.h"

namespace busway::nats {

/// What one member knows of its consumer group: which events the group is owed, and how far its
/// JetStream consumer has got. Only the member's `feed` uses it, except where a call says
/// otherwise.
class GroupMembership {
 public:
  /// Joins the group. Throws Error.
  GroupMembership(NamespaceClient& client, PeerDiscovery& peers, const SubscriberConfig& config);

  /// Throws Error when it needs the server and cannot reach it.
  bool is_owed(const ReceivedFrame& received, const jetstream::Api& api);
  /// Whether the group is owed frames of the channel that follow this message.
  [[nodiscard]] bool expects(std::string_view channel, const jetstream::MessageId& after) const;
  [[nodiscard]] bool is_ordered() const { return !config_.named() || group_->ordered(); }
  /// Whether the member lists every channel of the group.
  [[nodiscard]] bool lists_every_channel() const;
  void note_delivered(const jetstream::MessageId& stamp) {
    newest_ = {std::max(newest_.sequence, stamp.sequence), std::max(newest_.time, stamp.time)};
  }

  struct Checked {
    /// The consumer was gone, and has been made again.
    bool recreated = false;
    /// A subscriber without a group may have missed events before this sequence.
    std::uint64_t gap_before = 0;
  };
  /// Makes sure that the consumer exists, and notes where it has got to. Throws Error.
  Checked check(const jetstream::Api& api);
  /// Reads the group's record again. Throws Error.
  void reload(const jetstream::Api& api);

  // Any thread.
  [[nodiscard]] const std::string& consumer() const { return consumer_; }
  [[nodiscard]] std::chrono::milliseconds ack_wait() const { return ack_wait_; }
  [[nodiscard]] PeerDiscovery::Peer& peer() const { return *peer_; }
  [[nodiscard]] std::shared_ptr<const records::ConsumerGroup> group() const;
  [[nodiscard]] Checkpoints checkpoints() const {
    return {client_, consumer_, group()->incarnation()};
  }
  /// Empty when the consumer or its stream is gone. Throws Error.
  [[nodiscard]] std::optional<jetstream::ConsumerInfo> find_consumer(
      const jetstream::Api& api) const;

  /// Stops answering for the group.
  void leave();

 private:
  GroupMembership(NamespaceClient& client, PeerDiscovery& peers, const SubscriberConfig& config,
                  JoinedGroup joined);
  void set_group(records::ConsumerGroup group);

  NamespaceClient& client_;
  PeerDiscovery& peers_;
  const SubscriberConfig& config_;
  const std::string consumer_;
  const std::chrono::milliseconds ack_wait_;
  const std::shared_ptr<PeerDiscovery::Peer> peer_;

  /// Only `feed` replaces `group_`, so it reads it without the lock. Other threads take the lock.
  mutable Mutex group_mutex_;
  std::shared_ptr<const records::ConsumerGroup> group_;
  /// The record was read after every message up to this one had been stored.
  jetstream::MessageId group_valid_through_;
  jetstream::MessageId newest_;
  records::StreamPosition floor_;
  std::uint64_t seen_through_ = 0;
  std::uint64_t generation_;
};

}  // namespace busway::nats
