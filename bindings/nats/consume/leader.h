#pragma once

#include <memory>
#include <optional>

#include "bindings/nats/consume/consumer_watch.h"
#include "bindings/nats/consume/frame_admission.h"
#include "bindings/nats/consume/frame_fetcher.h"
#include "bindings/nats/consume/poison_search.h"
#include "bindings/nats/consume/remote_members.h"
#include "bindings/nats/group_state/stored_parking.h"

namespace busway::nats {

/// A member's part while it holds its group's lease, for one term: it alone pulls frames, gives
/// their events to the dispatcher, and acknowledges them. A subscriber without a group is always
/// its own leader. Only `feed` uses it, except where a call says otherwise.
class Leader {
 public:
  /// What the member keeps from one term to the next.
  struct Parts {
    Subscriber& member;
    NamespaceClient& client;
    GroupMembership& membership;
    jetstream::Puller& puller;
    FeedSignal& signal;
    ServerCalls& calls;
    ConsumerWatch& watch;
    OpenFrames& open_frames;
  };

  /// `term` is null for a subscriber without a group, and `mailbox` where there are no followers.
  Leader(const Parts& parts, std::shared_ptr<const Term> term, Mailbox* mailbox);

  /// Takes over what earlier leaders left. `feed` calls it until it succeeds. Throws Error.
  void begin(const jetstream::Api& api);
  /// One round of pulling, dispatching and acknowledging.
  void feed();

  /// Whether another member has taken the lease.
  [[nodiscard]] bool is_replaced() const { return term_ && term_->permit.revoked; }
  /// Assigns nothing more, and has this member's workers return what they have. True once they
  /// have.
  bool recall_own_work();
  /// The same for the followers. False when one still has work at the deadline.
  bool recall_followers(Deadline deadline);
  /// After those: stores what the next leader needs, and returns every frame to the server.
  void end();

  // Any thread.
  void on_message(members::Message& message, const std::string& sender);
  /// Keeps the held frames from being redelivered, and checkpoints them. Call it ten times a
  /// second.
  void tick();
  /// Events that have arrived and are not yet with the dispatcher.
  [[nodiscard]] std::uint64_t waiting_events() const { return waiting_events_; }
  /// Whether the dispatcher has what earlier leaders parked.
  [[nodiscard]] bool has_begun() const { return has_begun_; }
  [[nodiscard]] const Dispatcher& dispatcher() const { return dispatcher_; }

 private:
  [[nodiscard]] bool may_act() const { return !term_ || term_->permit.is_valid(); }
  /// Whether the term has begun, and its permit is valid.
  bool is_ready();
  /// Deals with a consumer that has vanished, and with a change to the group.
  void follow_changes();
  /// Reads the group's record, and carries out operators' requests. Throws Error.
  void reload_group(const jetstream::Api& api);
  /// Whether every frame that needs its checkpoint is among the open frames.
  bool has_every_checkpointed_frame();
  [[nodiscard]] std::size_t events_to_hold(const Dispatcher::Demand& demand) const;
  void dispatch_ready(std::size_t wanted);
  void drop_overflow(FrameBatch& batch);

  const Parts parts_;
  const SubscribeOptions& options_;
  const std::shared_ptr<const Term> term_;
  std::unique_ptr<StoredParking> parking_store_;
  Dispatcher dispatcher_;
  std::unique_ptr<RemoteMembers> followers_;
  FrameFetcher fetcher_;
  FrameAdmission admission_;
  std::optional<PoisonSearch> poison_search_;
  std::atomic<bool> has_begun_ = false;
  bool has_paused_ = false;
  bool has_seen_all_redeliveries_ = false;
  bool is_crowded_ = false;
  /// Followers get until then to join, before a channel counts as one that nobody lists.
  Deadline pulls_from_;
  std::atomic<std::uint64_t> waiting_events_ = 0;
};

}  // namespace busway::nats
