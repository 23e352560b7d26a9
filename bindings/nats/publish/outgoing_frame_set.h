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
  /// The total size of the channel names. It is limited because each frame lists the channels of
  /// the frames after it.
  std::size_t channel_bytes;
  /// How much memory a new frame starts with.
  std::size_t expected_frame_bytes;
};

/// Events that are sent together, in one frame for each channel, and the outcome of each frame. The
/// publisher's lock guards it.
class OutgoingFrameSet {
 public:
  /// The events with indexes [first, last) in the frame set.
  struct Run {
    std::uint32_t first;
    std::uint32_t last;
    std::thread::id thread{};
  };

  OutgoingFrameSet(std::uint64_t number, Deadline deadline)
      : number_(number), deadline_(deadline) {}

  /// Returns false if the frame set is too full for the event. An empty frame set accepts any
  /// event.
  bool add(const Event& event, const FrameSetLimits& limits);
  /// Records that the event just added came from `publish_async` on this thread.
  void mark_async(std::thread::id thread);
  /// Gives the event just added a callback for its outcome.
  void add_callback(const PublishCallback& done) { callbacks_.emplace_back(events_ - 1, done); }
  /// Links the frames to each other. No event may be added afterwards.
  void finish(std::string_view publisher);

  /// Records the outcome of a frame. Returns true once every frame has one.
  bool record_result(std::size_t frame, const jetstream::PublishResult& result);
  [[nodiscard]] bool done() const { return results_ == frames_.size(); }
  [[nodiscard]] bool has_failed() const { return !failed_.empty(); }
  /// Call it once, when every frame has an outcome.
  void tell_callbacks() const;
  /// Appends the failures among these events.
  void collect_failures(std::span<const Run> runs, std::vector<PublishFailure>& failures) const;

  [[nodiscard]] std::uint64_t number() const { return number_; }
  [[nodiscard]] Deadline deadline() const { return deadline_; }
  [[nodiscard]] const std::vector<FrameWriter>& frames() const { return frames_; }
  /// For the thread that sends the set.
  [[nodiscard]] FrameWriter& frame(std::size_t index) { return frames_[index]; }
  [[nodiscard]] const std::vector<Run>& async_runs() const { return async_runs_; }
  [[nodiscard]] std::uint32_t events() const { return events_; }
  /// Its approximate size in the buffer, and in the stream once its frames are linked.
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  [[nodiscard]] std::size_t stored_bytes() const { return bytes_ + link_bytes_; }

  std::condition_variable finished;

 private:
  FrameWriter* find_frame(std::string_view channel);

  std::uint64_t number_;
  Deadline deadline_;
  std::vector<FrameWriter> frames_;
  /// Built only when there are too many frames to search.
  ChannelMap<std::size_t> frame_index_;
  std::size_t channel_bytes_ = 0;
  std::size_t link_bytes_ = 0;
  std::vector<Run> async_runs_;
  /// Each with the index of its event.
  std::vector<std::pair<std::uint32_t, PublishCallback>> callbacks_;
  std::vector<std::pair<std::size_t, jetstream::PublishResult>> failed_;
  std::size_t results_ = 0;
  std::uint32_t events_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace busway::nats
