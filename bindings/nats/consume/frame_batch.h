#pragma once

#include <cstdint>
#include <vector>

#include "base/clock.h"
#include "bindings/nats/consume/received_frame.h"
#include "bindings/nats/namespace/records.pb.h"
#include "bus/delivery/batch.h"

namespace busway::nats {

/// Whole frame sets, merged into one batch, with the way back from each event to its frame.
class FrameBatch {
 public:
  struct Frame {
    ReceivedFrame received;
    records::Checkpoint checkpoint{};
    /// Whether the server has a checkpoint for it, which must go when the frame is done.
    bool recorded = false;
    /// Which of the batch's frame sets it is in.
    std::size_t set = 0;
  };
  struct Origin {
    std::uint32_t frame;
    std::uint32_t event;
    std::uint32_t position;
  };

  void add_set(std::vector<Frame> set);
  /// Call after the last set. It settles what the frames' checkpoints say is done.
  void begin();

  /// Brings the frames' checkpoints up to date with the batch, and returns those that changed.
  std::vector<Frame*> note_progress();
  /// For each frame set, whether all its events are settled.
  [[nodiscard]] std::vector<bool> finished_sets() const;

  [[nodiscard]] const Origin& origin(std::size_t index) const { return origins_[index]; }
  [[nodiscard]] std::size_t size() const { return origins_.size(); }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

  std::vector<Frame> frames;
  Batch batch;
  /// Two leaders in a row have died while they had one of its frames. See PoisonSearch.
  bool may_have_poison = false;
  /// Whether the leader lists the channel of every frame.
  bool leader_takes_all = true;
  Clock::time_point recorded_at = Clock::now();

 private:
  std::vector<Origin> origins_;
  std::size_t sets_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace busway::nats
