#include "service/jobs/scheduler.h"

namespace busway::service {

void Task::wake_at(Deadline time) {
  const std::scoped_lock lock(scheduler_.mutex_);
  scheduler_.schedule(*this, time);
}

Scheduler::Scheduler(std::size_t threads) {
  while (threads_.size() < threads)
    threads_.emplace_back([this](const std::stop_token& stop) { work(stop); });
}

void Scheduler::stop() {
  threads_.clear();
  std::unique_lock lock(mutex_);
  stopped_ = true;
  const auto dropped = std::exchange(agenda_, {});
  lock.unlock();
}

void Scheduler::schedule(Task& task, Deadline time) {
  // What is due goes behind what was due before, so that a busy task starves no other.
  time = std::max(time, Clock::now());
  if (stopped_ || time >= task.due_) return;
  const Deadline before = std::exchange(task.due_, time);
  if (task.running_) return;
  const auto placed = agenda_.emplace(std::pair(time, &task), task.shared_from_this()).first;
  agenda_.erase({before, &task});
  if (placed == agenda_.begin()) changed_.notify_one();
}

void Scheduler::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const auto first_due = [&] {
    return agenda_.empty() ? Deadline::max() : agenda_.begin()->first.first;
  };
  while (!stop.stop_requested()) {
    if (const Deadline due = first_due(); due > Clock::now()) {
      changed_.wait_until(lock, stop, due, [&] { return first_due() < due; });
      continue;
    }
    std::shared_ptr<Task> task = std::move(agenda_.extract(agenda_.begin()).mapped());
    task->due_ = Deadline::max();
    task->running_ = true;
    // Someone else must watch the agenda now.
    if (!agenda_.empty()) changed_.notify_one();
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
