#pragma once

#include <list>

#include "bindings/nats/consume/frame_assembler.h"
#include "bindings/nats/consume/open_frames.h"
#include "bindings/nats/consume/unclaimed_channels.h"
#include "bus/delivery/group_dispatcher.h"

namespace busway::nats {

/// Turns frame sets into a batch for the dispatcher. It deals with the frames that hold no work:
/// those that the group is not owed, that no member takes, or that cannot be read.
class FrameAdmission {
 public:
  FrameAdmission(Subscriber& member, const Dispatcher& dispatcher, jetstream::Puller& puller,
                 GroupMembership& membership, OpenFrames& open_frames, ServerCalls& calls);

  /// Learns which frames earlier leaders have checkpointed. Throws Error.
  void resume(const jetstream::Api& api, bool after_crash) {
    checkpointed_ = membership_.checkpoints().frames_with_one(api);
    is_after_crash_ = after_crash;
  }
  /// Takes frame sets until it has `events` events. The list has one batch, or none.
  std::list<FrameBatch> take(FrameAssembler& assembler, std::size_t events);
  /// True when the last `take` stopped at a frame that needs the server. The next one goes on
  /// there.
  [[nodiscard]] bool is_stalled() const { return next_ < set_.size(); }
  /// Whether it has reached the last frame that an earlier leader checkpointed.
  [[nodiscard]] bool is_past_checkpoints() const {
    return checkpointed_.empty() || highest_admitted_ >= *checkpointed_.rbegin();
  }
  /// Whether a frame that has a checkpoint has gone back to the server, and has yet to return.
  [[nodiscard]] bool awaits_checkpointed_frame() const {
    return !checkpointed_and_given_back_.empty();
  }
  void clear();

 private:
  /// False when the frame must be tried again. Throws Error, which means the same.
  bool admit(ReceivedFrame& received, const jetstream::Api& api);
  bool dead_letter_unreadable(const ReceivedFrame& received);
  bool dead_letter_unclaimed(const ReceivedFrame& received, const records::Checkpoint& checkpoint);
  [[nodiscard]] bool is_for_tenant(const Event& event) const;

  Subscriber& member_;
  const Dispatcher& dispatcher_;
  jetstream::Puller& puller_;
  GroupMembership& membership_;
  OpenFrames& open_frames_;
  ServerCalls& calls_;
  UnclaimedChannels unclaimed_;
  std::set<std::uint64_t> checkpointed_;
  std::set<std::uint64_t> checkpointed_and_given_back_;
  std::uint64_t highest_admitted_ = 0;
  bool is_after_crash_ = false;
  /// The frame set that is being admitted, the index of its next frame, and those that hold work.
  FrameSet set_;
  std::size_t next_ = 0;
  std::vector<FrameBatch::Frame> admitted_;
  bool leader_takes_all_ = true;
};

}  // namespace busway::nats
