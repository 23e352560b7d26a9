#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "bindings/nats/consume/received_frame.h"
#include "bindings/nats/groups/checkpoints.h"
#include "bindings/nats/groups/consumer_groups.h"
#include "bindings/nats/groups/peer_discovery.h"

namespace busway::nats {

/// A member's standing in its name: what the name is owed, whether its consumer is still there, and
/// who else is. Only the member's thread uses it, except where a call says otherwise.
class GroupMembership {
 public:
  enum class Claim : std::uint8_t {
    mine,
    nobodys,  ///< The name is not owed it.
    others,   ///< Another member should take it.
    overdue,  ///< No member has listed its channel for too long.
  };

  /// Joins the name. Throws Error.
  GroupMembership(NamespaceClient& client, PeerDiscovery& peers, const SubscriberConfig& config);

  /// Throws Error when it needs the server and cannot reach it.
  Claim judge(const ReceivedFrame& received, const jetstream::Api& api);
  /// Whether frames of the channel that follow this one come to this member.
  [[nodiscard]] bool expects(std::string_view channel, const jetstream::MessageId& after) const;
  /// How long the server should keep a frame that is handed back.
  [[nodiscard]] std::chrono::milliseconds hand_back_delay(const ReceivedFrame& received) const;
  /// Whether another member works too. It asks, and the answer counts from a later call.
  bool is_shared();
  void note_delivered(const jetstream::MessageId& stamp) {
    newest_ = {std::max(newest_.sequence, stamp.sequence), std::max(newest_.time, stamp.time)};
  }

  struct Checked {
    /// The consumer was gone, and has been made again.
    bool recreated = false;
    /// An unnamed subscriber may have missed events before this sequence.
    std::uint64_t gap_before = 0;
  };
  /// Makes sure that the consumer exists, and notes where it has got to. Throws Error.
  Checked check(const jetstream::Api& api);
  void reload(const jetstream::Api& api);

  [[nodiscard]] bool may_have_checkpoint(const ReceivedFrame& received) const;

  // Any thread.
  [[nodiscard]] const std::string& consumer() const { return consumer_; }
  [[nodiscard]] std::chrono::milliseconds ack_wait() const { return ack_wait_; }
  [[nodiscard]] PeerDiscovery::Peer& peer() const { return *peer_; }
  [[nodiscard]] records::ConsumerGroup name() const;
  [[nodiscard]] Checkpoints checkpoints() const;

  /// Stops answering for the name.
  void leave();

 private:
  struct Unclaimed {
    Clock::time_point since;
    Clock::time_point last_seen;
    Clock::time_point asked_at;
    /// Handed back for the first time since `since`.
    std::int64_t frames = 0;
  };

  GroupMembership(NamespaceClient& client, PeerDiscovery& peers, const SubscriberConfig& config,
                  JoinedGroup membership);
  void set_name(records::ConsumerGroup name);
  bool is_overdue(const ReceivedFrame& received);

  NamespaceClient& client_;
  PeerDiscovery& peers_;
  const SubscriberConfig& config_;
  const std::string consumer_;
  const std::chrono::milliseconds ack_wait_;
  const std::shared_ptr<PeerDiscovery::Peer> peer_;

  mutable std::mutex name_mutex_;
  records::ConsumerGroup name_;
  /// The record was read after every message up to this one had been stored.
  jetstream::MessageId name_valid_through_;
  jetstream::MessageId newest_;
  records::StreamPosition floor_;
  std::uint64_t seen_through_ = 0;
  std::uint64_t generation_;
  Clock::time_point asked_at_;
  std::map<std::string, Unclaimed> unclaimed_;
  Clock::time_point unclaimed_swept_at_;
};

}  // namespace busway::nats
