#pragma once

#include <atomic>
#include <condition_variable>

#include "base/clock.h"
#include "base/mutex.h"
#include "jetstream/puller.h"

namespace busway::nats {

/// Lets any thread end the wait of a member's `feed`, whether or not it is waiting for the server.
class FeedSignal {
 public:
  explicit FeedSignal(jetstream::Puller& puller) : puller_(puller) {}

  void notify() {
    if (notified_.exchange(true)) return;
    if (waits_for_server_) {
      puller_.interrupt();
    } else {
      const MutexLock lock(mutex_);
      changed_.notify_one();
    }
  }

  void wait_until(Deadline deadline) {
    MutexLock lock(mutex_);
    changed_.wait_until(lock, deadline, [&] { return notified_.load(); });
    notified_ = false;
  }

  std::optional<jetstream::Delivered> wait_for_delivery(std::chrono::milliseconds timeout) {
    waits_for_server_ = true;
    auto delivered = puller_.next(notified_ ? std::chrono::milliseconds(0) : timeout);
    waits_for_server_ = false;
    notified_ = false;
    return delivered;
  }

 private:
  jetstream::Puller& puller_;
  std::atomic<bool> notified_ = false;
  std::atomic<bool> waits_for_server_ = false;
  Mutex mutex_;
  std::condition_variable changed_;
};

}  // namespace busway::nats
