#include "service/jobs/scheduler.h"

namespace busway::service {

void Task::wake_at(Deadline time) {
  const MutexLock lock(scheduler_.mutex_);
  scheduler_.schedule(*this, time);
}

Scheduler::Scheduler(std::size_t threads, ThreadName name) {
  while (threads_.size() < threads)
    threads_.push_back(start_thread(name, [this](const std::stop_token& stop) { work(stop); }));
}

void Scheduler::stop() {
  threads_.clear();
  MutexLock lock(mutex_);
  stopped_ = true;
  const auto dropped = std::exchange(queue_, {});
  lock.unlock();
}

void Scheduler::schedule(Task& task, Deadline time) {
  // A task that is due now goes behind those that were due earlier, so that a busy task starves no
  // other.
  time = std::max(time, Clock::now());
  if (stopped_ || time >= task.due_) return;
  const Deadline before = std::exchange(task.due_, time);
  if (task.running_) return;
  const auto placed = queue_.emplace(std::pair(time, &task), task.shared_from_this()).first;
  queue_.erase({before, &task});
  if (placed == queue_.begin()) changed_.notify_one();
}

void Scheduler::work(const std::stop_token& stop) {
  MutexLock lock(mutex_);
  const auto first_due = [&]() REQUIRES(mutex_) {
    return queue_.empty() ? Deadline::max() : queue_.begin()->first.first;
  };
  while (!stop.stop_requested()) {
    if (const Deadline due = first_due(); due > Clock::now()) {
      changed_.wait_until(lock, stop, due, [&]() REQUIRES(mutex_) { return first_due() < due; });
      continue;
    }
    std::shared_ptr<Task> task = std::move(queue_.extract(queue_.begin()).mapped());
    task->due_ = Deadline::max();
    task->running_ = true;
    // Another thread must take over waiting for the next task.
    if (!queue_.empty()) changed_.notify_one();
    lock.unlock();
    const Deadline next = task->step();
    lock.lock();
    task->running_ = false;
    schedule(*task, std::min(next, std::exchange(task->due_, Deadline::max())));
    lock.unlock();
    task.reset();
    lock.lock();
  }
}

}  // namespace busway::service
