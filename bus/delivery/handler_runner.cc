#include "bus/delivery/handler_runner.h"

#include <ctime>
#include <limits>
#include <unordered_set>

#include "base/pattern.h"
#include "bus/event/event_access.h"

namespace busway {
namespace {

using namespace std::chrono_literals;

// An assignment that turns out to be slow goes back after this long, so that others can share it.
constexpr auto longest_assignment = 50ms;
// The most by which `coarse_now` is behind.
constexpr auto coarse_clock_lag = 10ms;

// The steady clock as of the last timer tick. It is cheap enough to read before every event.
Clock::time_point coarse_now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return Clock::time_point(std::chrono::seconds(time.tv_sec) +
                           std::chrono::nanoseconds(time.tv_nsec));
}

void count_handled(HandlerRunner::WorkerCounts& counts, std::uint64_t events) {
  counts.handled.store(counts.handled.load(std::memory_order_relaxed) + events,
                       std::memory_order_release);
}

}  // namespace

HandlerRunner::HandlerRunner(const SubscriberConfig& config, DeadLetterQueue& dead_letter_queue,
                             std::stop_token stop)
    : config_(config),
      dead_letter_queue_(dead_letter_queue),
      stop_(std::move(stop)),
      has_hook_(config.bus->hooks.on_handle) {
  if (config.options.repeats != Repeats::deliver) {
    repeats_.emplace(config.options.repeats, config.options.repeat_window);
  }
}

const Handler& HandlerRunner::handler_for(const Event& event) const {
  const std::vector<std::string>& general = config_.options.channels;
  for (const Handler& handler : config_.handlers) {
    if (handler.channel.empty()
            ? general.empty() || matches_any(general, event.type())
            : handler.channel == event.type() ||
                  (has_wildcard(handler.channel) && matches(handler.channel, event.type()))) {
      return handler;
    }
  }
  throw Reject("no handler takes this channel");
}

// The handler's own thread checks the permit, because after a freeze no other is sure to run first.
[[gnu::always_inline]] inline bool HandlerRunner::may_start(const Assignment& assignment) const {
  if (stop_.stop_requested() || assignment.recalled.load(std::memory_order_relaxed)) return false;
  const Permit* permit = assignment.permit.get();
  return permit == nullptr ||
         (!permit->revoked && coarse_now() + coarse_clock_lag < permit->valid_until.load()) ||
         wait_for_permit(assignment);
}

bool HandlerRunner::wait_for_permit(const Assignment& assignment) const {
  while (!assignment.permit->is_valid()) {
    if (assignment.permit->revoked || assignment.recalled ||
        !sleep_until(deadline_after(5ms), stop_)) {
      return false;
    }
  }
  return true;
}

// What a handler publishes for several events belongs to none of their traces.
[[gnu::always_inline]] inline void HandlerRunner::call(const Handler& handler,
                                                       std::span<const Event> events,
                                                       const Delivery& delivery) {
  if (events.size() > 1) {
    handler.many(events, delivery);
    return;
  }
  const HandlingScope scope(events[0]);
  if (handler.one) {
    handler.one(events[0], delivery);
  } else {
    handler.many(events, delivery);
  }
}

void HandlerRunner::call_observed(const Handler& handler, std::span<const Event> events,
                                  const Delivery& delivery, std::uint32_t calls) {
  OpenHooks hooks(*config_.bus);
  hooks.begin_handling(events, config_.options.name, delivery.attempt);
  hooks.end_after([&] {
    const TimedCall timed(handler_time_, calls);
    call(handler, events, delivery);
  });
}

void HandlerRunner::call_asynchronous(const Handler& handler, const Event& event,
                                      const Delivery& delivery, std::optional<OpenCall>& open) {
  open = OpenCall{std::make_shared<Completion::State>(event, delivery)};
  if (has_hook_) {
    open->hooks = std::make_shared<OpenHooks>(*config_.bus);
    open->hooks->begin_handling({&open->state->event, 1}, config_.options.name, delivery.attempt);
  }
  const HandlingScope scope(event);
  handler.asynchronous(open->state->event, Completion(open->state));
}

void HandlerRunner::end_call(const OpenCall& call, const Completion::State::Outcome& failure) {
  handler_time_.add(Clock::now() - call.started, 1);
  if (call.hooks) call.hooks->end(failure ? std::optional(failure->reason) : std::nullopt);
}

[[gnu::always_inline]] inline bool HandlerRunner::run_one(Assignment& assignment, std::size_t index,
                                                          Delivery& delivery, WorkerCounts& counts,
                                                          std::optional<OpenCall>& open) {
  const Event& event = assignment.batch->events[index];
  delivery.attempt = 1;
  if (!assignment.histories.empty() && assignment.histories.contains(index)) {
    const FailureHistory& history = assignment.histories[index];
    if (history.give_up) return give_up(assignment, index, history);
    delivery.attempt = std::min(history.attempts, std::numeric_limits<int>::max() - 1) + 1;
    retried_ += history.attempts > 0 ? 1 : 0;
  }
  if (repeats_ && drops_repeat(assignment, index)) return true;
  try {
    const Handler& handler =
        config_.handlers.size() == 1 ? config_.handlers[0] : handler_for(event);
    if (handler.asynchronous) {
      call_asynchronous(handler, event, delivery, open);
      return false;
    }
    if (has_hook_ || counts.sampler.is_due()) [[unlikely]] {
      call_observed(handler, {&event, 1}, delivery, has_hook_ ? 1 : counts.sampler.take());
    } else {
      call(handler, {&event, 1}, delivery);
    }
  } catch (...) {
    if (!open) return conclude(assignment, index, current_failure(), counts);
    open->thrown = current_failure();
    return false;
  }
  count_handled(counts, 1);
  assignment.batch->settle(index);
  return true;
}

std::optional<HandlerRunner::OpenCall> HandlerRunner::run(Assignment& assignment, std::size_t limit,
                                                          WorkerCounts& counts) {
  std::optional<OpenCall> open;
  const auto start = Clock::now();
  const bool is_keyed = !assignment.keys.empty();
  if (config_.handlers[0].many && run_together(assignment, limit, counts)) return open;
  Delivery delivery{1, stop_, assignment.fencing_token};
  std::unordered_set<std::uint32_t> waiting_keys;
  std::size_t started = 0;
  for (std::size_t i = assignment.first; i < assignment.last && started < limit; ++i) {
    if (assignment.batch->is_settled(i)) continue;
    if (!waiting_keys.empty() && waiting_keys.contains(assignment.keys[i])) continue;
    if (!may_start(assignment)) break;
    if (is_keyed && started > 0 && coarse_now() > start + longest_assignment) break;
    ++started;
    if (run_one(assignment, i, delivery, counts, open)) continue;
    if (!is_keyed) break;
    waiting_keys.insert(assignment.keys[i]);
  }
  if (started > 0) assignment.time_per_event = (Clock::now() - start) / started + 1ns;
  return open;
}

bool HandlerRunner::run_together(Assignment& assignment, std::size_t limit, WorkerCounts& counts) {
  Batch& batch = *assignment.batch;
  if (!assignment.histories.empty() || assignment.last - assignment.first < 2 ||
      !may_start(assignment)) {
    return false;
  }
  std::vector<std::size_t> chosen;
  chosen.reserve(assignment.last - assignment.first);
  for (std::size_t i = assignment.first; i < assignment.last && chosen.size() < limit; ++i) {
    if (!batch.is_settled(i) && !(repeats_ && drops_repeat(assignment, i))) chosen.push_back(i);
  }
  if (chosen.empty()) return true;
  std::span<const Event> events = std::span(batch.events).subspan(chosen.front(), chosen.size());
  std::vector<Event> gathered;
  if (chosen.back() - chosen.front() + 1 != chosen.size()) {
    for (const std::size_t i : chosen) gathered.push_back(EventAccess::borrow(batch.events[i]));
    events = gathered;
  }
  const auto start = Clock::now();
  try {
    call_observed(config_.handlers[0], events, Delivery{1, stop_, assignment.fencing_token}, 1);
  } catch (...) {
    return conclude_together(assignment, chosen, current_failure(), counts);
  }
  assignment.time_per_event = (Clock::now() - start) / chosen.size() + 1ns;
  count_handled(counts, chosen.size());
  for (const std::size_t i : chosen) batch.settle(i);
  return true;
}

bool HandlerRunner::conclude_together(Assignment& assignment, std::span<const std::size_t> indexes,
                                      const Failure& failure, WorkerCounts& counts) {
  if (indexes.size() == 1) {
    conclude(assignment, indexes[0], failure, counts);
    return true;
  }
  set_last_error(failure.reason);
  for (const std::size_t i : indexes) {
    if (repeats_) repeats_->forget(assignment.batch->events[i]);
  }
  if (!failure.delay) return false;
  // The first event of each key carries the wait, and the others wait behind it.
  std::unordered_set<std::uint32_t> keys;
  for (const std::size_t i : indexes) {
    if (!keys.insert(assignment.keys.empty() ? 0 : assignment.keys[i]).second) continue;
    assignment.retries[i] = {{.error = failure.reason}, *failure.delay};
  }
  return true;
}

bool HandlerRunner::drops_repeat(Assignment& assignment, std::size_t index) {
  if (repeats_->admit(assignment.batch->events[index])) return false;
  count_dropped(1);
  assignment.batch->settle(index);
  return true;
}

bool HandlerRunner::conclude(Assignment& assignment, std::size_t index,
                             const Completion::State::Outcome& failure, WorkerCounts& counts) {
  if (!failure) {
    count_handled(counts, 1);
    assignment.batch->settle(index);
    return true;
  }
  if (repeats_) repeats_->forget(assignment.batch->events[index]);
  set_last_error(failure->reason);
  // A handler that gives up because the subscriber is ending has not failed.
  if (stop_.stop_requested() && !failure->is_final) return false;
  const auto earlier = assignment.histories.find(index);
  FailureHistory history =
      earlier == assignment.histories.end() ? FailureHistory() : earlier->second;
  if (history.attempts == 0) history.first_failure = Time::now();
  if (history.attempts < std::numeric_limits<int>::max()) ++history.attempts;
  history.error = failure->reason;
  const RetryPolicy& policy = config_.options.retry;
  if (failure->is_last(history.attempts, policy)) return give_up(assignment, index, history);
  assignment.retries[index] = {history, failure->wait_after(history.attempts, policy)};
  return false;
}

bool HandlerRunner::give_up(Assignment& assignment, std::size_t index,
                            const FailureHistory& history) {
  const bool is_stored = dead_letter({.event = assignment.batch->events[index],
                                      .reason = history.error,
                                      .attempts = history.attempts,
                                      .first_failure = history.first_failure});
  if (is_stored) assignment.batch->settle(index);
  return is_stored;
}

bool HandlerRunner::dead_letter(DeadLetter letter) {
  letter.subscriber = config_.name;
  const std::string reason = letter.reason;
  try {
    dead_letter_queue_.add(std::move(letter), {no_deadline, stop_},
                           [&](const std::string& stall) { set_last_error(stall); });
  } catch (const Error&) {
    return false;
  }
  set_last_error(reason);
  ++dead_;
  return true;
}

void HandlerRunner::set_last_error(std::string message) {
  const MutexLock lock(mutex_);
  last_error_ = std::move(message);
}

void HandlerRunner::report(SubscriberStats& stats) const {
  stats.retried = retried_;
  stats.dead = dead_;
  stats.dropped = dropped_;
  const MutexLock lock(mutex_);
  if (!last_error_.empty()) stats.last_error = last_error_;
}

}  // namespace busway
