#include "bindings/nats/publish/outgoing_frame_set.h"

#include <algorithm>

namespace busway::nats {
namespace {

constexpr std::size_t max_frames_to_search = 8;
constexpr std::size_t max_frames_reserved = 32;
constexpr std::size_t max_events = 16'384;
// A frame set with many channels may be larger. Otherwise its frames would hold so few events that
// the links between them would dominate.
constexpr std::size_t max_bytes = mebibyte;
constexpr std::size_t more_bytes_per_frame = 2048;
// Headers, the subject, and what the server adds.
constexpr std::size_t bytes_around_a_frame = 256;
constexpr std::size_t bytes_around_an_event = 6;

}  // namespace

bool OutgoingFrameSet::add(const Event& event, const FrameSetLimits& limits) {
  const std::size_t size = event.protobuf().size() + bytes_around_an_event;
  const std::size_t size_limit = max_bytes + frames_.size() * more_bytes_per_frame;
  if (events_ > 0 && (events_ == max_events || bytes_ + size > size_limit)) return false;
  FrameWriter* frame = find_frame(event.type());
  if (frame == nullptr) {
    const std::size_t name_bytes = event.type().size() + 3;
    if (events_ > 0 &&
        (frames_.size() >= limits.channels || channel_bytes_ + name_bytes > limits.channel_bytes)) {
      return false;
    }
    channel_bytes_ += name_bytes;
    bytes_ += bytes_around_a_frame;
    link_bytes_ += frames_.size() * name_bytes;
    frame = &frames_.emplace_back(
        event.type(), frames_.size() < max_frames_reserved ? limits.expected_frame_bytes : 0);
  } else if (frame->positions().size() >= limits.events_per_frame ||
             frame->bytes().size() + size > limits.bytes_per_frame) {
    return false;
  }
  frame->add(event, events_++);
  bytes_ += size;
  return true;
}

FrameWriter* OutgoingFrameSet::find_frame(std::string_view channel) {
  if (frames_.size() <= max_frames_to_search) {
    const auto frame = std::ranges::find_if(
        frames_, [&](const FrameWriter& other) { return same_bytes(other.channel(), channel); });
    return frame == frames_.end() ? nullptr : &*frame;
  }
  for (std::size_t i = frame_index_.size(); i < frames_.size(); ++i)
    frame_index_.emplace(frames_[i].channel(), i);
  const auto entry = frame_index_.find(channel);
  return entry == frame_index_.end() ? nullptr : &frames_[entry->second];
}

void OutgoingFrameSet::mark_async(std::thread::id thread) {
  if (async_runs_.empty() || async_runs_.back().thread != thread ||
      async_runs_.back().last != events_ - 1) {
    async_runs_.push_back({events_ - 1, events_, thread});
  }
  async_runs_.back().last = events_;
}

void OutgoingFrameSet::finish(std::string_view publisher) {
  std::string links;
  std::vector<std::size_t> ends;
  ends.reserve(frames_.size());
  for (const FrameWriter& frame : frames_) {
    frame.link_to(links);
    ends.push_back(links.size());
  }
  for (std::size_t i = 0; i < frames_.size(); ++i) {
    frames_[i].join_group(publisher, number_, std::string_view(links).substr(ends[i]),
                          /*alone=*/frames_.size() == 1);
  }
}

bool OutgoingFrameSet::record_result(std::size_t frame, const jetstream::PublishResult& result) {
  if (result.sequence == 0) failed_.emplace_back(frame, result);
  ++results_;
  return done();
}

void OutgoingFrameSet::tell_callbacks() const {
  for (const auto& callback : callbacks_) {
    const auto failed = std::ranges::find_if(failed_, [&](const auto& frame) {
      return std::ranges::binary_search(frames_[frame.first].positions(), callback.first);
    });
    callback.second(failed == failed_.end()
                        ? std::nullopt
                        : std::optional(Error(failed->second.code, failed->second.reason)));
  }
}

void OutgoingFrameSet::collect_failures(std::span<const Run> runs,
                                        std::vector<PublishFailure>& failures) const {
  struct FailedEvent {
    std::uint32_t position;
    Event event;
    const jetstream::PublishResult* result;
  };
  std::vector<FailedEvent> failed_events;
  for (const auto& [index, result] : failed_) {
    const FrameContent content = read_frame(frames_[index].bytes());
    for (std::size_t i = 0; i < content.events.size(); ++i) {
      const std::uint32_t position = frames_[index].positions()[i];
      const auto run = std::ranges::upper_bound(runs, position, {}, &Run::last);
      if (run != runs.end() && run->first <= position) {
        failed_events.push_back({position, content.events[i], &result});
      }
    }
  }
  // The events are reported in publish order, so that publishing them again keeps that order.
  std::ranges::sort(failed_events, {}, &FailedEvent::position);
  for (FailedEvent& entry : failed_events) {
    if (failures.empty() || failures.back().code != entry.result->code ||
        failures.back().message != entry.result->reason) {
      failures.push_back({entry.result->code, entry.result->reason, {}});
    }
    failures.back().events.push_back(std::move(entry.event));
  }
}

}  // namespace busway::nats
