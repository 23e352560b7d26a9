#include "bindings/nats/consume/open_frames.h"

#include <algorithm>

namespace busway::nats {

using namespace std::chrono_literals;

FrameBatch& OpenFrames::add(std::list<FrameBatch>& batch) {
  constexpr double decay = 0.95;
  bytes_ += batch.front().bytes();
  recent_events_ = decay * recent_events_ + static_cast<double>(batch.front().size());
  recent_frames_ = decay * recent_frames_ + static_cast<double>(batch.front().frames.size());
  events_per_frame_.store(recent_events_ / recent_frames_, std::memory_order_relaxed);
  const MutexLock lock(mutex_);
  batches_.splice(batches_.end(), batch);
  return batches_.back();
}

bool OpenFrames::acknowledge_finished() {
  std::list<FrameBatch> finished;
  {
    const MutexLock lock(mutex_);
    for (auto entry = batches_.begin(); entry != batches_.end();) {
      const auto open = entry++;
      if (open->batch.in_use() || open->may_have_poison || open->batch.unsettled() > 0) continue;
      finished.splice(finished.end(), batches_, open);
    }
  }
  for (const FrameBatch& batch : finished) {
    bytes_ -= batch.bytes();
    acknowledge(batch.frames);
  }
  return !finished.empty();
}

// In one call, or a crash could leave half of a frame set to be repeated without the other half.
void OpenFrames::acknowledge(std::span<const FrameBatch::Frame> frames) {
  std::vector<jetstream::MessageId> stamps;
  stamps.reserve(frames.size());
  for (const FrameBatch::Frame& frame : frames) stamps.push_back(frame.received.stamp());
  puller_.acknowledge(stamps);
  last_acknowledged_.store(stamps.back().sequence, std::memory_order_relaxed);
  if (std::ranges::any_of(frames, &FrameBatch::Frame::recorded)) has_old_checkpoints_ = true;
}

void OpenFrames::erase_old_checkpoints(bool is_leaving) {
  if (!has_old_checkpoints_ || (!is_leaving && Clock::now() < next_erasure_) ||
      !client_.connection().connected())
    return;
  const auto store_open_ones = [&] {
    const MutexLock lock(mutex_);
    for (const FrameBatch& open : batches_) {
      for (const FrameBatch::Frame& frame : open.frames) {
        if (frame.recorded)
          membership_.checkpoints().post(frame.received.stamp(), frame.checkpoint);
      }
    }
  };
  has_old_checkpoints_ = !calls_.attempt(1s, [&](const jetstream::Api& api) {
    membership_.checkpoints().erase_all(api, store_open_ones);
  });
  next_erasure_ = deadline_after(2s);
}

void OpenFrames::checkpoint_slow_batches() {
  if (!keeps_checkpoints_) return;
  const MutexLock lock(mutex_);
  const auto now = Clock::now();
  for (FrameBatch& open : batches_) {
    if (open.may_have_poison || now - open.recorded_at < 1s) continue;
    open.recorded_at = now;
    for (FrameBatch::Frame* frame : open.note_progress()) {
      frame->checkpoint.set_unfinished_visit(frame->received.delivered.deliveries > 1);
      frame->recorded = true;
      membership_.checkpoints().post(frame->received.stamp(), frame->checkpoint);
    }
  }
}

// The timer leaves such a batch alone, so its frames need no lock.
void OpenFrames::record_suspect(FrameBatch& batch, std::size_t index, std::uint32_t strikes,
                                const jetstream::Api& api) {
  FrameBatch::Frame& frame = batch.frames[batch.origin(index).frame];
  std::vector<FrameBatch::Frame*> changed = batch.note_progress();
  if (std::ranges::count(changed, &frame) == 0) changed.push_back(&frame);
  frame.checkpoint.set_suspect(batch.origin(index).event);
  frame.checkpoint.set_strikes(strikes);
  for (FrameBatch::Frame* touched : changed) {
    touched->recorded = true;
    touched->checkpoint.set_unfinished_visit(true);
    membership_.checkpoints().save(api, touched->received.stamp(), touched->checkpoint);
  }
}

void OpenFrames::give_back_all() {
  std::list<FrameBatch> unfinished;
  {
    const MutexLock lock(mutex_);
    unfinished.swap(batches_);
  }
  bytes_ = 0;
  bool reaches_server = keeps_checkpoints_ && client_.connection().connected();
  for (FrameBatch& open : unfinished) {
    open.note_progress();
    // A frame set goes back whole, or the next leader would wait for the frames that were done.
    const std::vector<bool> finished = open.finished_sets();
    const auto rest = std::ranges::stable_partition(
        open.frames, [&](const FrameBatch::Frame& frame) { return finished[frame.set]; });
    if (rest.begin() != open.frames.begin()) acknowledge({open.frames.begin(), rest.begin()});
    for (FrameBatch::Frame& frame : rest) {
      if (!reaches_server || (!frame.recorded && count_settled(frame.checkpoint) == 0)) continue;
      frame.checkpoint.set_unfinished_visit(false);
      frame.checkpoint.clear_strikes();
      // Without the checkpoint some events repeat, which is no reason to keep trying.
      reaches_server = calls_.attempt(3s, [&](const jetstream::Api& api) {
        membership_.checkpoints().save(api, frame.received.stamp(), frame.checkpoint);
      });
    }
  }
  if (keeps_checkpoints_) puller_.give_back_all(deadline_after(reaches_server ? 3s : 0s));
}

std::uint64_t OpenFrames::frame_count() const {
  std::uint64_t frames = 0;
  const MutexLock lock(mutex_);
  for (const FrameBatch& open : batches_) frames += open.frames.size();
  return frames;
}

Backlog OpenFrames::count_unsettled(BacklogQuery* query) const {
  Backlog unsettled;
  const MutexLock lock(mutex_);
  for (const FrameBatch& open : batches_) {
    for (std::size_t i = 0; i < open.size(); ++i) {
      const jetstream::MessageId& stamp = open.frames[open.origin(i).frame].received.stamp();
      const bool is_settled = open.batch.is_settled(i);
      if (query != nullptr) query->settled[stamp.sequence] += is_settled ? 1 : 0;
      unsettled.events += is_settled ? 0 : 1;
      if (!is_settled && !unsettled.oldest.is_set()) unsettled.oldest = stamp.time;
    }
  }
  return unsettled;
}

}  // namespace busway::nats
