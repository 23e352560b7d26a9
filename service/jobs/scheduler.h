#pragma once

#include <atomic>
#include <condition_variable>
#include <map>
#include <memory>
#include <thread>
#include <vector>

#include "base/mutex.h"
#include "service/common/fair_queue.h"
#include "service/log/event_log.h"

namespace busway::service {

class Scheduler;

/// Work that is done in steps. Two steps of one task never run at once.
class Task : public Watcher, public std::enable_shared_from_this<Task> {
 public:
  Task(Scheduler& scheduler, std::string tenant)
      : tenant_id(std::move(tenant)), scheduler_(scheduler) {}

  void wake() override { wake_at(rest_until_); }
  /// Schedules a step for that time, unless one is due sooner.
  void wake_at(Deadline time);

 protected:
  /// Until then, `wake` only schedules a step for that time. This spares a thread from waking for
  /// each append.
  void rest_until(Deadline time) { rest_until_ = time; }

  const std::string tenant_id;

 private:
  friend class Scheduler;

  /// Does one step, and returns when the next is due. It must not throw.
  virtual Deadline step() = 0;

  Scheduler& scheduler_;
  std::atomic<Deadline> rest_until_{};
  // The scheduler's mutex guards these. The analysis cannot check that, since the scheduler reaches
  // them through the task.
  Deadline due_ = no_deadline;
  /// Whether it is running, or is due and waits for a thread.
  bool is_started_ = false;
};

/// Runs tasks on a fixed number of threads, which tenants share as in a FairQueue. Thread-safe.
class Scheduler {
 public:
  Scheduler(std::size_t threads, ThreadName name);

  /// Waits for the steps under way, and starts no more.
  void stop();

 private:
  friend class Task;

  void schedule(Task& task, Deadline time) REQUIRES(mutex_);
  [[nodiscard]] Deadline first_due() const REQUIRES(mutex_);
  void work(const std::stop_token& stop);

  Mutex mutex_;
  std::condition_variable_any changed_;
  std::map<std::pair<Deadline, Task*>, std::shared_ptr<Task>> timers_ GUARDED_BY(mutex_);
  FairQueue<std::shared_ptr<Task>> due_ GUARDED_BY(mutex_);
  bool stopped_ GUARDED_BY(mutex_) = false;
  std::vector<std::jthread> threads_;
};

}  // namespace busway::service
