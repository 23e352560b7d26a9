#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <thread>

#include <busway/bus.h>

#include "base/clock.h"
#include "base/mutex.h"

namespace busway {

/// Runs the callbacks of `publish_async` on a thread of its own, which starts on first use. A
/// callback may therefore call the bus, and never holds up the threads that talk to the server.
/// Thread-safe.
class PublishCallbacks {
 public:
  explicit PublishCallbacks(std::shared_ptr<const BusOptions> options);
  PublishCallbacks(const PublishCallbacks&) = delete;
  PublishCallbacks& operator=(const PublishCallbacks&) = delete;
  /// Runs the queued callbacks first.
  ~PublishCallbacks() { finish(); }

  /// Returns a function that queues the callback with an outcome. That function never blocks, and
  /// may be called with any lock held. Throws Error when the thread cannot be started.
  [[nodiscard]] PublishCallback defer(PublishCallback callback);

  /// Holds a publisher back while too many callbacks are queued. Throws Error when it gives up.
  void wait_for_capacity(const std::stop_token& stop);
  /// Waits until the callbacks that are queued now have returned, and returns false if the context
  /// ends first. A callback that calls this does not wait.
  bool wait_until_run(const CallContext& context);

  /// Runs the queued callbacks and ends the thread.
  void finish();

 private:
  /// The thread shares this, because a callback may destroy the bus.
  struct Queue {
    void run(const BusOptions& options, const std::stop_token& stop);

    Mutex mutex;
    std::condition_variable_any queued_signal;
    std::condition_variable_any returned_signal;
    std::deque<std::pair<PublishCallback, std::optional<Error>>> waiting GUARDED_BY(mutex);
    std::uint64_t queued GUARDED_BY(mutex) = 0;
    std::uint64_t returned GUARDED_BY(mutex) = 0;
    /// Unset until the thread has been started.
    std::thread::id runner GUARDED_BY(mutex);
  };

  const std::shared_ptr<const BusOptions> options_;
  const std::shared_ptr<Queue> queue_ = std::make_shared<Queue>();
  /// Set once, with the queue's mutex held.
  std::jthread thread_;
};

}  // namespace busway
