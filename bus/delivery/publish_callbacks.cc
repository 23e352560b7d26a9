#include "bus/delivery/publish_callbacks.h"

#include "base/thread.h"
#include "bus/delivery/log.h"

namespace busway {
namespace {

constexpr std::uint64_t max_queued_callbacks = 65'536;

}  // namespace

PublishCallbacks::PublishCallbacks(std::shared_ptr<const BusOptions> options)
    : options_(std::move(options)) {}

PublishCallback PublishCallbacks::defer(PublishCallback callback) {
  {
    const MutexLock lock(queue_->mutex);
    if (queue_->runner == std::thread::id()) {
      thread_ = start_thread("busway-callback",
                             [queue = queue_, options = options_](const std::stop_token& stop) {
                               queue->run(*options, stop);
                             });
      queue_->runner = thread_.get_id();
    }
  }
  return [queue = queue_,
          callback = std::move(callback)](const std::optional<Error>& failure) mutable {
    // A plain copy would share the message through a counter that ThreadSanitizer cannot see.
    auto own =
        failure.transform([](const Error& error) { return Error(error.code(), error.what()); });
    const MutexLock lock(queue->mutex);
    queue->waiting.emplace_back(std::move(callback), std::move(own));
    ++queue->queued;
    if (queue->waiting.size() == 1) queue->queued_signal.notify_one();
  };
}

void PublishCallbacks::Queue::run(const BusOptions& options, const std::stop_token& stop) {
  MutexLock lock(mutex);
  while (queued_signal.wait(lock, stop, [this]() REQUIRES(mutex) { return !waiting.empty(); })) {
    auto ready = std::exchange(waiting, {});
    const std::size_t count = ready.size();
    lock.unlock();
    for (; !ready.empty(); ready.pop_front()) {
      try {
        ready.front().first(ready.front().second);
      } catch (const std::exception& error) {
        log(options, LogLevel::error, "a publish callback threw: {}", error.what());
      } catch (...) {
        log(options, LogLevel::error, "a publish callback threw");
      }
    }
    lock.lock();
    returned += count;
    returned_signal.notify_all();
  }
}

void PublishCallbacks::wait_for_capacity(const std::stop_token& stop) {
  Queue& queue = *queue_;
  const auto has_capacity = [&]() REQUIRES(queue.mutex) {
    return queue.queued - queue.returned < max_queued_callbacks;
  };
  MutexLock lock(queue.mutex);
  if (has_capacity() || queue.runner == std::this_thread::get_id() ||
      queue.returned_signal.wait_until(lock, stop, deadline_after(options_->publish_timeout),
                                       has_capacity)) {
    return;
  }
  if (stop.stop_requested()) fail(ErrorCode::cancelled, "the publish was cancelled");
  fail(ErrorCode::full, "{} publish callbacks were still waiting to run after {} ms",
       max_queued_callbacks, options_->publish_timeout.count());
}

bool PublishCallbacks::wait_until_run(const CallContext& context) {
  Queue& queue = *queue_;
  MutexLock lock(queue.mutex);
  const std::uint64_t last = queue.queued;
  return queue.runner == std::this_thread::get_id() ||
         queue.returned_signal.wait_until(
             lock, context.stop, context.deadline,
             [&]() REQUIRES(queue.mutex) { return queue.returned >= last; });
}

void PublishCallbacks::finish() {
  thread_.request_stop();
  if (thread_.get_id() == std::this_thread::get_id()) thread_.detach();
  if (thread_.joinable()) thread_.join();
}

}  // namespace busway
