#pragma once

#include "bindings/nats/consume/open_frames.h"
#include "bus/delivery/group_dispatcher.h"
#include "bus/delivery/poison_trial.h"

namespace busway::nats {

/// Finds out which event of a batch kills the process that handles it. It gives the dispatcher one
/// event at a time, and first stores a checkpoint that names the event. One that is still named
/// after two more deaths becomes a dead letter.
class PoisonSearch {
 public:
  PoisonSearch(FrameBatch& batch, Subscriber& member, Dispatcher& dispatcher,
               OpenFrames& open_frames, ServerCalls& calls)
      : batch_(batch),
        member_(member),
        dispatcher_(dispatcher),
        open_frames_(open_frames),
        calls_(calls) {}

  /// Gives out the next event if the last has had its attempt. True when all have had theirs.
  bool advance();

 private:
  [[nodiscard]] bool attempt_is_under_way() const;

  FrameBatch& batch_;
  Subscriber& member_;
  Dispatcher& dispatcher_;
  OpenFrames& open_frames_;
  ServerCalls& calls_;
  /// Until then it waits for earlier work to end. Retries of other keys might never let that
  /// happen.
  const Deadline begins_by_ = deadline_after(std::chrono::seconds(5));
  bool has_begun_ = false;
  std::size_t next_ = 0;
  /// The earlier deaths of the next event. They are read before its checkpoint is overwritten.
  std::optional<std::uint32_t> strikes_;
  PoisonTrial trial_;
};

}  // namespace busway::nats
