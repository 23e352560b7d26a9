#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <set>
#include <thread>
#include <vector>

#include "bindings/nats/publish/outgoing_frame_set.h"

namespace busway::nats {

/// Failures of `publish_async`, kept until `flush` has told of them. One thread's flush must not
/// make another's look clean, so each thread also hears of its own. Not thread-safe.
class AsyncFailures {
 public:
  void add(const OutgoingFrameSet& group, std::size_t max_bytes);
  /// What this thread's flush reports.
  std::vector<PublishFailure> take();

  /// Of the events that nobody has been told of.
  [[nodiscard]] std::size_t untold_bytes() const { return untold_bytes_; }
  [[nodiscard]] std::uint64_t untold_events() const;

 private:
  struct Entry {
    std::vector<PublishFailure> failures;
    std::set<std::thread::id> owners;
    std::size_t events = 0;
    std::size_t bytes = 0;
    bool told = false;
  };

  std::deque<Entry> entries_;
  std::size_t untold_bytes_ = 0;
};

}  // namespace busway::nats
