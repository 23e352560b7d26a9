#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <thread>
#include <vector>

#include "base/mutex.h"
#include "base/thread.h"

namespace busway {

/// Starts jobs in the order in which they were added. It adds a thread whenever all are busy, up to
/// a limit. The destructor waits until every job has finished.
class ThreadPool {
 public:
  /// Starts the first thread now, so that `add` cannot fail later. Throws Error.
  explicit ThreadPool(std::size_t max_threads, ThreadName name = "busway-pool")
      : name_(name), max_threads_(max_threads) {
    const MutexLock lock(mutex_);
    grow();
  }
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  // The threads are joined without the lock, because a running job may still add another.
  ~ThreadPool() {
    MutexLock lock(mutex_);
    max_threads_ = 0;
    const std::vector<std::jthread> threads = std::move(threads_);
    lock.unlock();
  }

  void add(std::function<void()> job) {
    {
      const MutexLock lock(mutex_);
      jobs_.push_back(std::move(job));
      try {
        if (jobs_.size() > idle_ && threads_.size() < max_threads_) grow();
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
        // The job waits for one of the threads that exist.
      }
    }
    added_.notify_one();
  }

 private:
  void grow() REQUIRES(mutex_) {
    threads_.push_back(start_thread(name_, [this](const std::stop_token& stop) { work(stop); }));
    ++idle_;
  }

  void work(const std::stop_token& stop) {
    MutexLock lock(mutex_);
    for (; added_.wait(lock, stop, [&]() REQUIRES(mutex_) { return !jobs_.empty(); }); ++idle_) {
      std::function<void()> job = std::move(jobs_.front());
      jobs_.pop_front();
      --idle_;
      lock.unlock();
      job();
      job = nullptr;
      lock.lock();
    }
  }

  const ThreadName name_;
  Mutex mutex_;
  std::size_t max_threads_ GUARDED_BY(mutex_);
  std::condition_variable_any added_;
  std::deque<std::function<void()>> jobs_ GUARDED_BY(mutex_);
  std::size_t idle_ GUARDED_BY(mutex_) = 0;
  std::vector<std::jthread> threads_ GUARDED_BY(mutex_);
};

}  // namespace busway
