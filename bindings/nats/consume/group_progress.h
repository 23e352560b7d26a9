#pragma once

#include <stop_token>

#include "bindings/nats/consume/open_frames.h"
#include "bindings/nats/consume/session.h"
#include "bus/delivery/parking_store.h"

namespace busway::nats {

/// Asks the server how far a member's group has got, for callers on any thread.
class GroupProgress {
 public:
  GroupProgress(Session& session, const GroupMembership& membership, jetstream::Puller& puller,
                const OpenFrames& open_frames, bool is_named)
      : session_(session),
        membership_(membership),
        puller_(puller),
        open_frames_(open_frames),
        is_named_(is_named) {}

  /// Waits until the group has settled what this bus has stored, or with `with_other_buses` what
  /// any has. False at the deadline. A stop ends the wait, and counts as success.
  bool wait_settled(const CallContext& context, bool with_other_buses);
  /// The events up to the sequence that are not settled. While the server cannot be asked, they are
  /// those that this member holds, of which `waiting` are not in open frames.
  Backlog backlog(std::uint64_t through, std::uint64_t waiting, std::chrono::milliseconds timeout);
  /// For the leader: the whole backlog, with one request. The frames that are not open count
  /// as large as the recent ones.
  Backlog estimate_backlog(std::uint64_t waiting);
  /// Empty while the server cannot be asked.
  std::optional<ParkingSummary> stored_parking(std::chrono::milliseconds timeout);

 private:
  bool has_settled(const jetstream::Api& api, std::uint64_t through, bool thoroughly);

  Session& session_;
  const GroupMembership& membership_;
  jetstream::Puller& puller_;
  const OpenFrames& open_frames_;
  const bool is_named_;
};

}  // namespace busway::nats
