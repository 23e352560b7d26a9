#include "service/jobs/scheduler.h"

namespace busway::service {

void Task::wake_at(Deadline time) {
  const MutexLock lock(scheduler_.mutex_);
  scheduler_.schedule(*this, time);
}

Scheduler::Scheduler(std::size_t threads, ThreadName name) : due_(threads) {
  while (threads_.size() < threads)
    threads_.push_back(start_thread(name, [this](const std::stop_token& stop) { work(stop); }));
}

void Scheduler::stop() {
  threads_.clear();
  MutexLock lock(mutex_);
  stopped_ = true;
  const auto dropped =
      std::pair(std::exchange(timers_, {}), std::exchange(due_, decltype(due_)(0)));
  lock.unlock();
}

void Scheduler::schedule(Task& task, Deadline time) {
  // A task that is due now goes behind those that were due earlier, so that a busy task starves no
  // other.
  time = std::max(time, Clock::now());
  if (stopped_ || time >= task.due_) return;
  const Deadline before = std::exchange(task.due_, time);
  if (task.is_started_) return;
  const auto placed = timers_.emplace(std::pair(time, &task), task.shared_from_this()).first;
  timers_.erase({before, &task});
  if (placed == timers_.begin()) changed_.notify_one();
}

Deadline Scheduler::first_due() const {
  return timers_.empty() ? no_deadline : timers_.begin()->first.first;
}

void Scheduler::work(const std::stop_token& stop) {
  MutexLock lock(mutex_);
  while (!stop.stop_requested()) {
    for (const auto now = Clock::now(); first_due() <= now;) {
      const std::shared_ptr<Task> task = std::move(timers_.extract(timers_.begin()).mapped());
      task->is_started_ = true;
      due_.push(task->tenant_id, task);
    }
    if (!due_.can_pop()) {
      const Deadline due = first_due();
      changed_.wait_until(lock, stop, due,
                          [&]() REQUIRES(mutex_) { return due_.can_pop() || first_due() < due; });
      continue;
    }
    auto [tenant, task] = due_.pop();
    task->due_ = no_deadline;
    // Another thread must take over the next task, or the wait for it.
    if (due_.can_pop() || !timers_.empty()) changed_.notify_one();
    lock.unlock();
    const Deadline next = task->step();
    lock.lock();
    due_.finish(tenant);
    task->is_started_ = false;
    const Deadline woken_for = std::exchange(task->due_, no_deadline);
    schedule(*task, std::min(next, std::max(woken_for, task->rest_until_.load())));
    lock.unlock();
    task.reset();
    lock.lock();
  }
}

}  // namespace busway::service
