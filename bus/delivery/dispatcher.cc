#include "bus/delivery/dispatcher.h"

#include <algorithm>
#include <numeric>

#include "base/clock.h"
#include "bus/delivery/subscriber.h"
#include "bus/delivery/wait_graph.h"
#include "bus/event/event_access.h"

namespace busway {
namespace {

constexpr std::size_t events_for_a_batch_handler = 1024;
// Enough that a run of one key does not leave the other workers idle.
constexpr std::size_t events_per_worker = 16;

void add(std::atomic<std::uint64_t>& own_counter, std::uint64_t amount) {
  own_counter.store(own_counter.load(std::memory_order_relaxed) + amount,
                    std::memory_order_release);
}

}  // namespace

Dispatcher::Dispatcher(Subscriber& owner, DeadLetterQueue& dead_letter_queue, bool detach)
    : owner_(owner),
      config_(owner.config()),
      has_workers_(detach || config_.options.workers > 1),
      runner_(config_, dead_letter_queue, stop_.get_token()),
      allowance_(config_.options.stop_after.value_or(std::numeric_limits<std::uint64_t>::max())),
      handled_(config_.options.workers),
      workers_(has_workers_ ? config_.options.workers : 0) {
  if (config_.options.repeats != Repeats::deliver) {
    repeats_.emplace(config_.options.repeats, config_.options.repeat_window);
  }
  if (allowance_ == 0) halt();
}

void Dispatcher::dispatch(Batch& batch, std::size_t first, std::size_t last) {
  open_job(batch);
  select(batch, first, std::min(last, batch.events.size()));
  if (has_workers_) {
    spread(batch);
  } else {
    run_job(batch, selected_, handled_[0].value);
  }
  close_job(batch);
}

void Dispatcher::select(Batch& batch, std::size_t first, std::size_t last) {
  const std::string_view tenant = config_.options.tenant;
  const std::uint64_t allowance = allowance_;
  if (tenant.empty() && !repeats_ && batch.is_untouched() &&
      last - first <= std::min<std::uint64_t>(allowance, batch.room)) {
    selected_.resize(last - first);
    std::iota(selected_.begin(), selected_.end(), static_cast<std::uint32_t>(first));
    allowance_ -= selected_.size();
    return;
  }
  selected_.clear();
  for (std::size_t i = first; i < last && selected_.size() < allowance; ++i) {
    if (batch.is_settled(i)) continue;
    if (!tenant.empty() && batch.events[i].tenant() != tenant) {
      batch.settle(i);
    } else if (selected_.size() >= batch.room || (repeats_ && !repeats_->admit(batch.events[i]))) {
      count_dropped(1);
      batch.settle(i);
    } else {
      selected_.push_back(static_cast<std::uint32_t>(i));
    }
  }
  allowance_ -= selected_.size();
}

void Dispatcher::spread(Batch& batch) {
  std::vector<Indices> shares(workers_.size());
  for (const std::uint32_t index : selected_) {
    const std::size_t worker = worker_for(batch.events[index]);
    shares[worker].push_back(index);
    workers_[worker].queued.fetch_add(1, std::memory_order_relaxed);
  }
  for (std::size_t i = 0; i < shares.size(); ++i) {
    if (shares[i].empty()) continue;
    open_job(batch);
    workers_[i].worker.add([this, &batch, &queued = workers_[i].queued,
                            &handled = handled_[i].value, share = std::move(shares[i])] {
      set_current_subscriber(&owner_);
      run_job(batch, share, handled);
      queued -= share.size();
      close_job(batch);
      owner_.wake();
    });
  }
}

std::size_t Dispatcher::worker_for(const Event& event) {
  if (workers_.size() == 1) return 0;
  std::string key;
  try {
    key = config_.options.key ? config_.options.key(event) : std::string(event.subject());
  } catch (...) {
    // Events whose key cannot be had still reach a handler, and keep their order among themselves.
    runner_.set_last_error("the key function threw");
    return 0;
  }
  if (!key.empty()) return std::hash<std::string>()(key) % workers_.size();
  const auto least_busy = std::ranges::min_element(
      workers_, {}, [](const Worker& worker) { return worker.queued.load(); });
  return static_cast<std::size_t>(least_busy - workers_.begin());
}

void Dispatcher::open_job(Batch& batch) {
  ++open_jobs_;
  ++batch.open_jobs_;
}

void Dispatcher::close_job(Batch& batch) {
  --batch.open_jobs_;
  if (--open_jobs_ == 0 && allowance_ == 0) halt();
}

void Dispatcher::run_job(Batch& batch, const Indices& indices,
                         std::atomic<std::uint64_t>& handled) {
  if (indices.empty()) return;
  const auto start = Clock::now();
  const auto may_start = [&] { return !halted() && !batch.abandoned(); };
  if (config_.handlers[0].many && indices.size() > 1 && may_start() &&
      run_together(batch, indices)) {
    add(handled, indices.size());
    for (const std::uint32_t index : indices) batch.settle(index);
  } else {
    for (const std::uint32_t index : indices) {
      const Event& event = batch.events[index];
      const auto outcome = may_start() ? runner_.run(batch, event) : HandlerRunner::Outcome::left;
      if (outcome == HandlerRunner::Outcome::handled) {
        add(handled, 1);
      } else if (repeats_) {
        repeats_->forget(event);
      }
      if (outcome == HandlerRunner::Outcome::left) {
        ++allowance_;
      } else {
        batch.settle(index);
      }
    }
  }
  // A slow-down counts at once, and a speed-up by steps.
  const std::int64_t nanos = (Clock::now() - start).count() / std::ssize(indices) + 1;
  nanos_per_event_.store(std::max(nanos, nanos_per_event_ / 4), std::memory_order_relaxed);
}

bool Dispatcher::run_together(Batch& batch, const Indices& indices) {
  if (indices.back() - indices.front() + 1 == indices.size()) {
    return runner_.try_together(std::span(batch.events).subspan(indices.front(), indices.size()));
  }
  std::vector<Event> gathered;
  gathered.reserve(indices.size());
  for (const std::uint32_t i : indices) gathered.push_back(EventAccess::borrow(batch.events[i]));
  return runner_.try_together(gathered);
}

std::size_t Dispatcher::prefetch_target(std::chrono::nanoseconds horizon) const {
  const std::int64_t nanos = nanos_per_event_.load(std::memory_order_relaxed);
  const auto workers = static_cast<std::size_t>(config_.options.workers);
  std::size_t events = nanos == 0 ? 1 : static_cast<std::size_t>(horizon.count() / nanos);
  if (config_.handlers[0].many) events = std::max(events, events_for_a_batch_handler);
  if (workers > 1) events = std::max(events, events_per_worker) * workers;
  return std::clamp<std::size_t>(events, 1, config_.options.queue_events);
}

void Dispatcher::report(SubscriberStats& stats) const {
  for (const Counter& counter : handled_) stats.handled += counter.value;
  stats.dropped = dropped_;
  runner_.report(stats);
}

}  // namespace busway
