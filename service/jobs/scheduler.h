#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "service/log/event_log.h"

namespace busway::service {

class Scheduler;

/// Work that is done a step at a time, never two at once.
class Task : public Watcher, public std::enable_shared_from_this<Task> {
 public:
  explicit Task(Scheduler& scheduler) : scheduler_(scheduler) {}

  void wake() override { wake_at({}); }
  /// There will be a step at that time, unless there is one sooner.
  void wake_at(Deadline time);

 private:
  friend class Scheduler;

  /// Returns when the next is due. It must not throw.
  virtual Deadline step() = 0;

  Scheduler& scheduler_;
  // The scheduler's mutex guards these.
  Deadline due_ = Deadline::max();
  bool running_ = false;
};

/// Runs tasks on a fixed number of threads. Thread-safe.
class Scheduler {
 public:
  explicit Scheduler(std::size_t threads);

  /// Waits for the steps under way, and starts no more.
  void stop();

 private:
  friend class Task;

  void schedule(Task& task, Deadline time);
  void work(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::map<std::pair<Deadline, Task*>, std::shared_ptr<Task>> agenda_;
  bool stopped_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace busway::service
