#pragma once

#include "bindings/nats/consume/feed_signal.h"
#include "bindings/nats/consume/frame_assembler.h"
#include "bindings/nats/consume/group_membership.h"
#include "bindings/nats/consume/server_calls.h"

namespace busway::nats {

/// Pulls as many frames as a leader wants events, and gives them out as whole frame sets in the
/// order of the stream.
class FrameFetcher {
 public:
  FrameFetcher(NamespaceClient& client, jetstream::Puller& puller, GroupMembership& membership,
               ServerCalls& calls, FrameAssembler::Expects expects)
      : client_(client),
        puller_(puller),
        membership_(membership),
        calls_(calls),
        assembler_(std::move(expects)) {}

  /// Makes frames that an earlier leader left unacknowledged come first. Throws Error.
  void resume(const jetstream::Api& api);
  /// Asks for frames until it has this many events.
  void request(std::size_t events);
  /// Takes what has arrived. If nothing has, it waits for a frame, the signal or the deadline.
  /// Throws MissingKey.
  void receive(FeedSignal& signal, Deadline deadline);
  /// Whether it waits for particular frames, which it must fetch whether or not events are wanted.
  [[nodiscard]] bool is_incomplete() const {
    return assembler_.awaited() > 0 || puller_.resuming();
  }

  [[nodiscard]] FrameAssembler& assembler() { return assembler_; }

 private:
  void review_missing_frames();

  NamespaceClient& client_;
  jetstream::Puller& puller_;
  GroupMembership& membership_;
  ServerCalls& calls_;
  FrameAssembler assembler_;
  /// A running average.
  double events_per_frame_ = 1;
  /// About the largest of the recent frames.
  double bytes_per_frame_ = 1;
  /// An unfinished frame set has a frame that was delivered before.
  bool awaits_redelivery_ = false;
  Clock::time_point reviewed_at_;
};

}  // namespace busway::nats
