#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <thread>
#include <vector>

#include "base/mutex.h"
#include "service/log/event_log.h"

namespace busway::service {

class Scheduler;

/// Work that is done in steps. Two steps of one task never run at once.
class Task : public Watcher, public std::enable_shared_from_this<Task> {
 public:
  explicit Task(Scheduler& scheduler) : scheduler_(scheduler) {}

  void wake() override { wake_at({}); }
  /// Schedules a step for that time, unless one is due sooner.
  void wake_at(Deadline time);

 private:
  friend class Scheduler;

  /// Does one step, and returns when the next is due. It must not throw.
  virtual Deadline step() = 0;

  Scheduler& scheduler_;
  // The scheduler's mutex guards these. The analysis cannot check that, since the scheduler reaches
  // them through the task.
  Deadline due_ = Deadline::max();
  bool running_ = false;
};

/// Runs tasks on a fixed number of threads. Thread-safe.
class Scheduler {
 public:
  Scheduler(std::size_t threads, ThreadName name);

  /// Waits for the steps under way, and starts no more.
  void stop();

 private:
  friend class Task;

  void schedule(Task& task, Deadline time) REQUIRES(mutex_);
  void work(const std::stop_token& stop);

  Mutex mutex_;
  std::condition_variable_any changed_;
  std::map<std::pair<Deadline, Task*>, std::shared_ptr<Task>> queue_ GUARDED_BY(mutex_);
  bool stopped_ GUARDED_BY(mutex_) = false;
  std::vector<std::jthread> threads_;
};

}  // namespace busway::service
