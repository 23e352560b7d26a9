#include "bus/routing/sink_call.h"

#include <fmt/format.h>

#include "bus/delivery/log.h"
#include "bus/delivery/wait_graph.h"
#include "bus/encoding/encode.h"

namespace busway {
namespace {

// A call that takes longer costs more than handing the event to another thread does.
constexpr std::chrono::microseconds longest_quick_call{100};

Event marked_as_failed_by(const Event& event, const std::string& trigger) {
  Envelope envelope = event.envelope();
  envelope.metadata[std::string(failed_trigger_key)] = trigger;
  try {
    return with_envelope(event, envelope);
  } catch (const Error&) {
    // The mark would make the event too large. Without it, a redrive reaches every matching
    // trigger.
    return event;
  }
}

}  // namespace

std::optional<Failure> call_sink(ActiveTrigger& trigger, const Event& event) {
  try {
    trigger.trigger.sink(event, trigger.trigger.name);
    return {};
  } catch (...) {
    return current_failure();
  }
}

std::optional<Failure> call_sink_and_time_it(ActiveTrigger& trigger, const Event& event) {
  const auto began = Clock::now();
  std::optional<Failure> failure = call_sink(trigger, event);
  const int change = Clock::now() - began > longest_quick_call ? 1 : -1;
  const int before = trigger.slow_calls.load(std::memory_order_relaxed);
  trigger.slow_calls.store(std::clamp(before + change, 0, 4 * ActiveTrigger::slow_calls_to_queue),
                           std::memory_order_relaxed);
  return failure;
}

bool SinkCall::begin() {
  const MutexLock lock(mutex_);
  if (state_ != State::waiting) return false;
  state_ = State::running;
  return true;
}

void SinkCall::finish(std::optional<Failure> failure) {
  const MutexLock lock(mutex_);
  if (state_ == State::timed_out) {
    --trigger_->timed_out_calls;
    return;
  }
  failure_ = std::move(failure);
  state_ = State::done;
  finished_.notify_one();
}

std::optional<Failure> SinkCall::await(std::chrono::milliseconds timeout) {
  MutexLock lock(mutex_);
  const Deadline deadline = deadline_after(timeout) - (Clock::now() - created_);
  if (finished_.wait_until(lock, deadline, [&] { return is_done(); })) return failure_;
  if (state_.exchange(State::timed_out) == State::running) ++trigger_->timed_out_calls;
  return Failure{fmt::format("the sink took longer than {} ms", timeout.count())};
}

void SinkCaller::start(SinkDelivery& delivery) {
  delivery.call = std::make_shared<SinkCall>(delivery.trigger);
  if (delivery.trigger->timed_out_calls > 0) {
    delivery.call->finish(Failure{"the sink is still busy with an earlier event"});
    return;
  }
  pool_.add([delivery] {
    if (!delivery.call->begin()) return;
    set_current_subscriber(delivery.subscriber.get());
    std::optional<Failure> failure = call_sink_and_time_it(*delivery.trigger, *delivery.event);
    set_current_subscriber(nullptr);
    delivery.call->finish(std::move(failure));
  });
  quick_sinks_.until([&] { return delivery.call->is_done() && pool_.has_spinning_thread(); });
}

bool SinkCaller::complete(SinkDelivery& delivery, const RetryPolicy& retry,
                          const std::stop_token& stop) {
  Time first_failure;
  for (int attempt = 1;; attempt += attempt < std::numeric_limits<int>::max() ? 1 : 0) {
    if (!delivery.call) {
      if (stop.stop_requested())
        fail(ErrorCode::cancelled, "the broker stopped before the sink had the event");
      start(delivery);
    }
    const std::optional<Failure> failure =
        std::exchange(delivery.call, nullptr)->await(options_.sink_timeout);
    if (!failure) return true;
    if (!first_failure.is_set()) first_failure = Time::now();
    if (failure->is_last(attempt, retry)) {
      DeadLetter dead_letter = dead_letter_for(delivery, failure->reason);
      dead_letter.attempts = attempt;
      dead_letter.first_failure = first_failure;
      bus_.add_dead_letter(
          std::move(dead_letter),
          stop.stop_possible() ? std::optional(std::chrono::milliseconds::max()) : std::nullopt,
          stop);
      return false;
    }
    sleep_until(deadline_after(failure->wait_after(attempt, retry)), stop);
  }
}

void SinkCaller::give_up(const SinkDelivery& delivery, std::string_view reason) {
  try {
    bus_.add_dead_letter(dead_letter_for(delivery, reason), std::chrono::milliseconds(0));
  } catch (const Error& error) {
    log(*delivery.subscriber->config().bus, LogLevel::error,
        "broker {} ended, and event {} is lost to trigger {}: {}", quote(options_.name),
        quote(delivery.event->id()), delivery.trigger->trigger.name, error.what());
  }
}

DeadLetter SinkCaller::dead_letter_for(const SinkDelivery& delivery,
                                       std::string_view reason) const {
  const std::string& trigger = delivery.trigger->trigger.name;
  return {.event = marked_as_failed_by(*delivery.event, trigger),
          .subscriber = options_.name,
          .reason = fmt::format("trigger {}: {}", trigger, reason)};
}

}  // namespace busway
