#include "bindings/inproc/event_queue.h"

namespace busway::inproc {
namespace {

constexpr std::size_t max_free_blocks = 256;

Block allocate(std::size_t bytes) {
  return std::make_shared_for_overwrite<char[]>(bytes);  // NOLINT(*-avoid-c-arrays)
}

}  // namespace

Segment Segment::alone(std::string_view wire) {
  Segment segment{.block = allocate(sizeof(Size) + wire.size())};
  segment.begin = segment.end = segment.block.get();
  segment.push(wire);
  return segment;
}

Block BlockPool::take() {
  if (free_.empty()) return allocate(block_bytes);
  Block block = std::move(free_.back());
  free_.pop_back();
  return block;
}

void BlockPool::recycle(Segment& segment) {
  if (segment.from_pool && segment.block.use_count() == 1 && free_.size() < max_free_blocks) {
    free_.push_back(std::move(segment.block));
  }
}

void EventQueue::push(Segment segment, Clock::time_point since) {
  seal();
  segment.since = since;
  sealed_.push_back(std::move(segment));
}

Segment EventQueue::take(std::size_t max_events) {
  if (sealed_.empty()) seal();
  Segment& front = sealed_.front();
  if (front.events <= max_events) {
    Segment whole = std::move(front);
    sealed_.pop_front();
    return whole;
  }
  Segment part = front;
  for (std::size_t i = 0; i < max_events; ++i) front.pop();
  part.end = front.begin;
  part.events = max_events;
  return part;
}

void EventQueue::seal() {
  if (tail_.events == 0) return;
  sealed_.push_back(tail_);
  tail_.begin = tail_.end;
  tail_.events = 0;
}

void EventQueue::start_block() {
  seal();
  pool_.recycle(tail_);
  tail_ = {.block = pool_.take(), .from_pool = true};
  tail_.begin = tail_.end = tail_.block.get();
  limit_ = tail_.begin + BlockPool::block_bytes;
  for (int ahead = 0; ahead < 1024; ahead += 64) prefetch_to_write(tail_.begin + ahead);
}

}  // namespace busway::inproc
