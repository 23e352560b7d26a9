#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "base/thread.h"

namespace busway {

/// Runs jobs in the order given, on as many threads as they need at once, up to a limit. Its
/// destructor finishes those that it was given.
class ThreadPool {
 public:
  /// Starts the first thread now, so that `add` cannot fail later. Throws Error.
  explicit ThreadPool(std::size_t max_threads, ThreadName name = "busway-pool")
      : name_(name), max_threads_(max_threads) {
    const std::scoped_lock lock(mutex_);
    grow();
  }
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  // A job may add another while the threads are being joined.
  ~ThreadPool() {
    std::unique_lock lock(mutex_);
    max_threads_ = 0;
    const std::vector<std::jthread> threads = std::move(threads_);
    lock.unlock();
  }

  void add(std::function<void()> job) {
    {
      const std::scoped_lock lock(mutex_);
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
  void grow() {
    threads_.push_back(start_thread(name_, [this](const std::stop_token& stop) { work(stop); }));
    ++idle_;
  }

  void work(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    for (; added_.wait(lock, stop, [&] { return !jobs_.empty(); }); ++idle_) {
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
  std::size_t max_threads_;
  std::mutex mutex_;
  std::condition_variable_any added_;
  std::deque<std::function<void()>> jobs_;
  std::size_t idle_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace busway
