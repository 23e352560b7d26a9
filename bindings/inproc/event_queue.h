#pragma once

#include <cstdint>
#include <cstring>
#include <deque>
#include <memory>
#include <string_view>
#include <vector>

#include "base/clock.h"

namespace busway::inproc {

using Block = std::shared_ptr<char[]>;  // NOLINT(*-avoid-c-arrays)

/// Encoded events that lie back to back in one block, each after its size.
struct Segment {
  using Size = std::uint32_t;

  /// A segment of one event in a block of its own, which any number of queues may share.
  static Segment alone(std::string_view wire);

  /// Removes the first event.
  std::string_view pop() {
    Size size = 0;
    std::memcpy(&size, begin, sizeof size);
    const std::string_view wire(begin + sizeof size, size);
    begin += sizeof size + size;
    --events;
    return wire;
  }

  void push(std::string_view wire) {
    const auto size = static_cast<Size>(wire.size());
    std::memcpy(end, &size, sizeof size);
    std::memcpy(end + sizeof size, wire.data(), size);
    end += sizeof size + size;
    ++events;
  }

  [[nodiscard]] std::size_t bytes() const { return static_cast<std::size_t>(end - begin); }

  Block block;
  char* begin = nullptr;
  char* end = nullptr;
  std::size_t events = 0;
  /// When its first event was queued.
  Clock::time_point since{};
  bool from_pool = false;
};

/// Blocks for reuse. Memory that one thread allocates and another frees is slow, so none is.
class BlockPool {
 public:
  static constexpr std::size_t block_bytes = std::size_t{32} * 1024;

  Block take();
  /// Keeps the segment's block if nothing else refers to it.
  void recycle(Segment& segment);

 private:
  std::vector<Block> free_;
};

/// A queue of encoded events. Taken segments stay valid while it is appended to, so that readers
/// need no lock. Not thread-safe.
class EventQueue {
 public:
  /// Larger events are worth sharing between queues instead of copying.
  static constexpr std::size_t max_copied_bytes = 4096;

  explicit EventQueue(BlockPool& pool) : pool_(pool) {}

  [[gnu::always_inline]] void push(std::string_view wire) {
    if (static_cast<std::size_t>(limit_ - tail_.end) < wire.size() + sizeof(Segment::Size)) {
      start_block();
    }
    if (tail_.events == 0) tail_.since = Clock::now();
    tail_.push(wire);
    // A reader's core had these lines last, and the next lock would wait for stores to them.
    if (limit_ - tail_.end > 1024) {
      for (const int ahead : {768, 832, 896}) prefetch_to_write(tail_.end + ahead);
    }
  }

  void push(Segment segment, Clock::time_point since);

  /// Removes up to `max_events` from the front of a queue that is not empty.
  Segment take(std::size_t max_events);

  /// Keeps later events out of the segments that exist now.
  void seal();

  [[nodiscard]] bool empty() const { return sealed_.empty() && tail_.events == 0; }
  /// When the first event was queued. Not for an empty queue.
  [[nodiscard]] Clock::time_point oldest() const {
    return sealed_.empty() ? tail_.since : sealed_.front().since;
  }

 private:
  static void prefetch_to_write(const char* line) {
#ifdef __x86_64__
    // The builtin would fetch it only for reading, unless the compiler is told of a newer CPU.
    asm volatile("prefetchw %0" : : "m"(*line));
#else
    __builtin_prefetch(line, 1);
#endif
  }

  void start_block();

  BlockPool& pool_;
  Segment tail_;
  char* limit_ = nullptr;
  std::deque<Segment> sealed_;
};

}  // namespace busway::inproc
