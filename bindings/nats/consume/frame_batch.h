#pragma once

#include <cstdint>
#include <vector>

#include "base/clock.h"
#include "bindings/nats/consume/received_frame.h"
#include "bindings/nats/namespace/records.pb.h"
#include "bus/delivery/batch.h"

namespace busway::nats {

/// Whole groups, merged into one batch, with the way back from each event to its frame.
class FrameBatch {
 public:
  struct Frame {
    ReceivedFrame received;
    records::Checkpoint position{};
    /// Whether the server has a position for it, which must go when the frame is done.
    bool recorded = false;
    /// Which of the work's groups it is in.
    std::size_t group = 0;
  };
  struct Origin {
    std::uint32_t frame;
    std::uint32_t event;
    std::uint32_t position;
  };

  void add_group(std::vector<Frame> group);
  /// Call after the last group. It settles what the frames' positions say is done.
  void begin();

  /// Brings the frames' positions up to date with the batch, and returns those that changed.
  std::vector<Frame*> note_progress();
  /// For each group, whether all its events are settled.
  [[nodiscard]] std::vector<bool> finished_groups() const;

  [[nodiscard]] const Origin& origin(std::size_t index) const { return origins_[index]; }
  [[nodiscard]] std::size_t size() const { return origins_.size(); }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

  std::vector<Frame> frames;
  Batch batch;
  /// A frame of it has killed a process, perhaps: each event is recorded before it is tried.
  bool careful = false;
  Clock::time_point recorded_at = Clock::now();

 private:
  std::vector<Origin> origins_;
  std::size_t groups_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace busway::nats
