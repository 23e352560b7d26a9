#include "bindings/nats/consume/frame_assembler.h"

#include <algorithm>

namespace busway::nats {

// Enough to size the next pull by. Counting them all would take time by the square of their number.
constexpr std::size_t most_counted = 32;

void FrameAssembler::add(ReceivedFrame received) {
  events_ += received.content.events.size();
  bytes_ += received.bytes();
  const FrameContent& frame = received.content;
  auto own = open_.end();
  for (auto open = open_.begin(); open != open_.end();) {
    const ReceivedFrame& latest = open->frames.back();
    const bool same_publisher = latest.content.publisher == frame.publisher;
    if (same_publisher && latest.content.group == frame.group) {
      own = open++;
    } else if (same_publisher || received.stamp().time.to_chrono() >
                                     latest.stamp().time.to_chrono() + longest_stall) {
      open = release(open);
    } else {
      ++open;
    }
  }
  if (own == open_.end()) own = open_.emplace(open_.end());
  own->awaited = 0;
  for (const std::string_view channel : frame.channels_after) {
    if (expects_(channel, received.stamp()) && ++own->awaited == most_counted) break;
  }
  received.content.channels_after = {};
  own->frames.push_back(std::move(received));
  if (own->awaited == 0) release(own);
}

std::list<FrameAssembler::Open>::iterator FrameAssembler::release(std::list<Open>::iterator open) {
  ready_.push_back(std::move(open->frames));
  return open_.erase(open);
}

void FrameAssembler::release_all() {
  while (!open_.empty()) release(open_.begin());
}

FrameSet FrameAssembler::take() {
  FrameSet set = std::move(ready_.front());
  ready_.pop_front();
  for (const ReceivedFrame& received : set) {
    events_ -= received.content.events.size();
    bytes_ -= received.bytes();
  }
  return set;
}

void FrameAssembler::clear() {
  open_.clear();
  ready_.clear();
  events_ = bytes_ = 0;
}

std::size_t FrameAssembler::awaited() const {
  std::size_t frames = 0;
  for (const Open& open : open_) frames += open.awaited;
  return frames;
}

}  // namespace busway::nats
