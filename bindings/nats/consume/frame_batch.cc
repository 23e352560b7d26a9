#include "bindings/nats/consume/frame_batch.h"

#include <algorithm>
#include <span>

#include "bindings/nats/group_state/checkpoints.h"

namespace busway::nats {
namespace {

void sort_by_position(std::span<FrameBatch::Origin> origins) {
  // In a whole frame set each position is an index, so swapping sorts it in one pass.
  for (std::size_t i = 0; i < origins.size();) {
    const std::size_t target = origins[i].position;
    if (target == i) {
      ++i;
    } else if (target < origins.size() && origins[target].position != target) {
      std::swap(origins[i], origins[target]);
    } else {
      std::ranges::sort(origins, {}, &FrameBatch::Origin::position);
      return;
    }
  }
}

}  // namespace

void FrameBatch::add_set(std::vector<Frame> set) {
  const std::size_t set_start = origins_.size();
  for (Frame& frame : set) {
    const FrameContent& content = frame.received.content;
    const auto index = static_cast<std::uint32_t>(frames.size());
    for (std::uint32_t i = 0; i < content.events.size(); ++i) {
      origins_.push_back({index, i, content.positions.empty() ? i : content.positions[i]});
    }
    may_have_poison = may_have_poison || frame.checkpoint.unfinished_visit();
    if (frame.recorded) frame.checkpoint.set_unfinished_visit(true);
    bytes_ += frame.received.bytes();
    frame.set = sets_;
    frames.push_back(std::move(frame));
  }
  if (set.size() > 1) sort_by_position(std::span(origins_).subspan(set_start));
  ++sets_;
}

void FrameBatch::begin() {
  if (frames.size() == 1) {
    batch.events = std::move(frames[0].received.content.events);
  } else {
    batch.events.reserve(origins_.size());
    for (const Origin& origin : origins_) {
      batch.events.push_back(std::move(frames[origin.frame].received.content.events[origin.event]));
    }
  }
  batch.begin();
  if (std::ranges::none_of(frames, &Frame::recorded)) return;
  for (std::size_t i = 0; i < origins_.size(); ++i) {
    if (is_settled(frames[origins_[i].frame].checkpoint, origins_[i].event)) batch.settle(i);
  }
}

std::vector<FrameBatch::Frame*> FrameBatch::note_progress() {
  std::vector<Frame*> changed;
  std::vector<bool> listed(frames.size());
  for (std::size_t i = 0; i < origins_.size(); ++i) {
    const auto [frame, event, position] = origins_[i];
    if (!batch.is_settled(i) || is_settled(frames[frame].checkpoint, event)) continue;
    set_settled(frames[frame].checkpoint, event);
    if (!listed[frame]) changed.push_back(&frames[frame]);
    listed[frame] = true;
  }
  return changed;
}

std::vector<bool> FrameBatch::finished_sets() const {
  std::vector<bool> finished(sets_, true);
  for (std::size_t i = 0; i < origins_.size(); ++i) {
    if (!batch.is_settled(i)) finished[frames[origins_[i].frame].set] = false;
  }
  return finished;
}

}  // namespace busway::nats
