#pragma once

#include <functional>
#include <string>

#include "base/mutex.h"
#include "base/thread_pool.h"
#include "service/common/fair_queue.h"

namespace busway::service {

/// A thread pool that tenants share as in a FairQueue. The destructor waits until every job has
/// finished. Thread-safe.
class FairPool {
 public:
  FairPool(std::size_t max_threads, ThreadName name)
      : queue_(max_threads), idle_threads_(max_threads), pool_(max_threads, name) {}

  void add(const std::string& tenant, std::function<void()> job) {
    MutexLock lock(mutex_);
    queue_.push(tenant, std::move(job));
    if (idle_threads_ == 0 || !queue_.can_pop()) return;
    --idle_threads_;
    lock.unlock();
    pool_.add([this] { work(); });
  }

  /// Whether the tenant has its share of so many waiting jobs.
  [[nodiscard]] bool has_its_share(const std::string& tenant, std::size_t jobs) const {
    const MutexLock lock(mutex_);
    return queue_.has_its_share(tenant, jobs);
  }

 private:
  void work() {
    MutexLock lock(mutex_);
    while (queue_.can_pop()) {
      auto [tenant, job] = queue_.pop();
      lock.unlock();
      std::exchange(job, nullptr)();
      lock.lock();
      queue_.finish(tenant);
    }
    ++idle_threads_;
  }

  mutable Mutex mutex_;
  FairQueue<std::function<void()>> queue_ GUARDED_BY(mutex_);
  std::size_t idle_threads_ GUARDED_BY(mutex_);
  ThreadPool pool_;
};

}  // namespace busway::service
