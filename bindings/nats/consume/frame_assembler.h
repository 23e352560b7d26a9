#pragma once

#include <deque>
#include <functional>
#include <list>
#include <vector>

#include "base/clock.h"
#include "bindings/nats/consume/received_frame.h"

namespace busway::nats {

/// The frames that a publisher sent together, as far as a leader has them, in order of arrival.
using FrameSet = std::vector<ReceivedFrame>;

/// Puts frames that left a publisher together back together, so that their events can be merged.
/// Sets come out in the order in which they become whole. That keeps every promise of order,
/// since a publish returns only when its whole frame set is stored, and one stalled publisher holds
/// up no other.
class FrameAssembler {
 public:
  /// Whether a frame of the channel, stored after this one, comes to this member.
  using Expects = std::function<bool(std::string_view channel, const jetstream::MessageId& after)>;

  explicit FrameAssembler(Expects expects) : expects_(std::move(expects)) {}

  void add(ReceivedFrame received);

  /// Stops waiting for frames. They were acknowledged earlier, or were never stored.
  void release_all();

  [[nodiscard]] bool has_ready() const { return !ready_.empty(); }
  FrameSet take();
  void clear();

  /// The frames that unfinished sets still wait for.
  [[nodiscard]] std::size_t awaited() const;
  /// Of all that it holds.
  [[nodiscard]] std::size_t events() const { return events_; }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

  /// How long a publisher may pause inside a frame set.
  static constexpr std::chrono::seconds longest_stall{5};

 private:
  struct Open {
    FrameSet frames;
    std::size_t awaited = 0;
  };

  std::list<Open>::iterator release(std::list<Open>::iterator open);

  Expects expects_;
  std::list<Open> open_;
  std::deque<FrameSet> ready_;
  std::size_t events_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace busway::nats
