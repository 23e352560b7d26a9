#include "bus/delivery/worker_pool.h"

#include <limits>

#include "base/thread.h"

namespace busway {
namespace {

std::size_t count_unsettled(const Assignment& assignment) {
  std::size_t count = 0;
  for (std::size_t i = assignment.first; i < assignment.last; ++i) {
    count += assignment.batch->is_settled(i) ? 0 : 1;
  }
  return count;
}

}  // namespace

WorkerPool::WorkerPool(const SubscriberConfig& config, DeadLetterQueue& dead_letter_queue,
                       const std::function<void()>& on_thread_start)
    : config_(config),
      runner_(config, dead_letter_queue, stop_.get_token()),
      counts_(config.options.workers),
      allowance_(config.options.stop_after.value_or(std::numeric_limits<std::uint64_t>::max())) {
  if (config.options.stop_after == 0) halt();
  for (std::size_t i = 1; i < counts_.size(); ++i) {
    threads_.push_back(
        start_thread("busway-worker", [this, i, on_thread_start](const std::stop_token& stop) {
          on_thread_start();
          while (!stop.stop_requested()) run_next(no_deadline, counts_[i], stop);
        }));
  }
}

void WorkerPool::start(std::shared_ptr<Assignment> assignment) {
  const MutexLock lock(mutex_);
  queued_.push_back({std::move(assignment)});
  ++queued_count_;
  if (sleepers_ > 0) changed_.notify_one();
}

void WorkerPool::interrupt() {
  const MutexLock lock(mutex_);
  interrupted_ = true;
  changed_.notify_all();
}

void WorkerPool::run_next(Deadline deadline, HandlerRunner::WorkerCounts& counts,
                          const std::stop_token& stop) {
  const bool is_first_worker = &counts == counts_.data();
  MutexLock lock(mutex_);
  const auto can_start = [&]() REQUIRES(mutex_) {
    return !queued_.empty() && allowance_ > 0 && !halted();
  };
  const auto is_ready = [&]() REQUIRES(mutex_) {
    return !completed_.empty() || can_start() || (is_first_worker && interrupted_);
  };
  if (deadline != Deadline() && !is_ready()) {
    ++sleepers_;
    changed_.wait_until(lock, stop, deadline, is_ready);
    --sleepers_;
  }
  if (is_first_worker) interrupted_ = false;
  if (!completed_.empty()) {
    const auto job = completed_.front();
    completed_.pop_front();
    lock.unlock();
    runner_.end_call(*job->open_call, job->outcome);
    runner_.conclude(*job->assignment, job->assignment->first, job->outcome, counts);
    end(job);
  } else if (can_start()) {
    const auto job = queued_.begin();
    running_.splice(running_.end(), queued_, job);
    ++running_count_;
    --queued_count_;
    job->claimed = job->assignment->last - job->assignment->first;
    if (config_.options.stop_after) {
      job->unsettled = count_unsettled(*job->assignment);
      job->claimed = std::min<std::uint64_t>(job->unsettled, allowance_);
      allowance_ -= job->claimed;
    }
    lock.unlock();
    run(job, counts);
  }
}

void WorkerPool::run(Jobs::iterator job, HandlerRunner::WorkerCounts& counts) {
  auto open = runner_.run(*job->assignment, job->claimed, counts);
  if (!open) {
    end(job);
    return;
  }
  {
    const MutexLock lock(mutex_);
    job->open_call = open;
  }
  // A worker draws the conclusion, because storing a dead letter must not block the user's thread.
  open->state->end_call(std::move(open->thrown), [this, job](Completion::State::Outcome outcome) {
    const MutexLock lock(mutex_);
    job->outcome = std::move(outcome);
    completed_.push_back(job);
    changed_.notify_one();
  });
}

void WorkerPool::end(Jobs::iterator job) {
  MutexLock lock(mutex_);
  const std::shared_ptr<Assignment> assignment = std::move(job->assignment);
  // A hook that is still open ends when this is destroyed, which must not be under the lock.
  const auto open_call = std::move(job->open_call);
  if (config_.options.stop_after) {
    const std::size_t settled = job->unsettled - count_unsettled(*assignment);
    const std::uint64_t dropped =
        config_.options.repeats == Repeats::deliver ? 0 : runner_.dropped();
    allowance_ += job->claimed - settled + dropped - std::exchange(refunded_drops_, dropped);
    changed_.notify_all();
  }
  running_.erase(job);
  const bool has_reached_limit = allowance_ == 0 && running_.empty();
  lock.unlock();
  if (has_reached_limit) halt();
  assignment->on_done(*assignment);
  --running_count_;
}

void WorkerPool::recall() {
  MutexLock lock(mutex_);
  Jobs unstarted;
  unstarted.swap(queued_);
  queued_count_ = 0;
  for (const Job& job : running_) job.assignment->recalled = true;
  lock.unlock();
  for (const Job& job : unstarted) job.assignment->on_done(*job.assignment);
}

void WorkerPool::cancel_completions() {
  std::vector<std::pair<Jobs::iterator, std::shared_ptr<Completion::State>>> open;
  {
    const MutexLock lock(mutex_);
    for (auto job = running_.begin(); job != running_.end(); ++job) {
      if (job->open_call) open.emplace_back(job, job->open_call->state);
    }
  }
  for (const auto& [job, call] : open) {
    if (call->cancel()) end(job);
  }
}

void WorkerPool::finish(const std::atomic<Deadline>& give_up_at) {
  threads_.clear();
  while (is_busy()) {
    if (Clock::now() >= give_up_at.load()) cancel_completions();
    run_next(deadline_after(std::chrono::milliseconds(5)), counts_[0], {});
  }
}

void WorkerPool::report(SubscriberStats& stats) const {
  for (const auto& count : counts_) stats.handled += count.handled;
  runner_.report(stats);
}

}  // namespace busway
