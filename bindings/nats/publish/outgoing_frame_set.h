#pragma once

#include <condition_variable>
#include <cstdint>
#include <thread>
#include <vector>

#include <busway/bus.h>

#include "bindings/nats/namespace/frame.h"
#include "bus/event/channel_map.h"
#include "jetstream/publish_window.h"

namespace busway::nats {

struct FrameSetLimits {
  std::size_t events_per_frame;
  std::size_t bytes_per_frame;
  std::size_t channels;
  /// Of all its channels' names, since each frame names those after it.
  std::size_t channel_bytes;
};

/// Events that will leave together, a frame for each channel, and what became of them.
/// The publisher's lock guards it.
class OutgoingFrameSet {
 public:
  /// Positions [first, last) in the group.
  struct Run {
    std::uint32_t first;
    std::uint32_t last;
    std::thread::id thread{};
  };

  OutgoingFrameSet(std::uint64_t number, Deadline deadline)
      : number_(number), deadline_(deadline) {}

  /// False when the group is too full for it. An empty group takes any event.
  bool add(const Event& event, const FrameSetLimits& limits);
  /// Notes that nobody waits for the event just added.
  void note_async(std::thread::id thread);
  /// Ends adding, and links the frames to each other.
  void finish(std::string_view publisher);

  /// Records a frame's fate. True when it was the last.
  bool conclude(std::size_t frame, const jetstream::PublishResult& result);
  [[nodiscard]] bool done() const { return concluded_ == frames_.size(); }
  [[nodiscard]] bool has_failed() const { return !failed_.empty(); }
  /// Appends the failures among these events.
  void collect_failures(std::span<const Run> runs, std::vector<PublishFailure>& failures) const;

  [[nodiscard]] std::uint64_t number() const { return number_; }
  [[nodiscard]] Deadline deadline() const { return deadline_; }
  [[nodiscard]] const std::vector<FrameWriter>& frames() const { return frames_; }
  [[nodiscard]] const std::vector<Run>& async_runs() const { return async_runs_; }
  [[nodiscard]] std::uint32_t events() const { return events_; }
  /// About what it takes in the buffer, and what it will in the stream once its frames are linked.
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  [[nodiscard]] std::size_t stored_bytes() const { return bytes_ + link_bytes_; }

  std::condition_variable finished;

 private:
  FrameWriter* find_frame(std::string_view channel);

  std::uint64_t number_;
  Deadline deadline_;
  std::vector<FrameWriter> frames_;
  /// Made only when there are too many frames to search.
  ChannelMap<std::size_t> frame_index_;
  std::size_t channel_bytes_ = 0;
  std::size_t link_bytes_ = 0;
  std::vector<Run> async_runs_;
  std::vector<std::pair<std::size_t, jetstream::PublishResult>> failed_;
  std::size_t concluded_ = 0;
  std::uint32_t events_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace busway::nats
