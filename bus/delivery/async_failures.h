#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <set>
#include <thread>
#include <vector>

#include <busway/bus.h>

namespace busway {

/// Failures of `publish_async`, kept until `flush` has reported them. A failure is reported to the
/// first thread that flushes, and also to each thread that published one of its events. Otherwise
/// one thread's flush could hide a failure from another. Not thread-safe.
class AsyncFailures {
 public:
  /// `owners` are the threads that published the events. Failures that one flush has reported are
  /// kept for the others up to `max_bytes`.
  void add(std::vector<PublishFailure> failures, std::set<std::thread::id> owners,
           std::size_t max_bytes);
  /// Returns the failures that this thread's flush must report.
  std::vector<PublishFailure> take();

  /// The size and the number of the failed events that no flush has reported yet.
  [[nodiscard]] std::size_t unreported_bytes() const { return unreported_bytes_; }
  [[nodiscard]] std::uint64_t unreported_events() const;

 private:
  struct Entry {
    std::vector<PublishFailure> failures;
    std::set<std::thread::id> owners;
    std::size_t events = 0;
    std::size_t bytes = 0;
    bool reported = false;
  };

  std::deque<Entry> entries_;
  std::size_t unreported_bytes_ = 0;
};

}  // namespace busway
