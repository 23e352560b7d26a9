#include "bus/delivery/handler_runner.h"

#include <limits>

#include "base/clock.h"
#include "base/pattern.h"
#include "bus/delivery/failure.h"

namespace busway {

HandlerRunner::HandlerRunner(const SubscriberConfig& config, DeadLetterQueue& dead_letter_queue,
                             std::stop_token stop)
    : config_(config), dead_letter_queue_(dead_letter_queue), first_attempt_{1, std::move(stop)} {}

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

bool HandlerRunner::try_together(std::span<const Event> events) {
  try {
    config_.handlers[0].many(events, first_attempt_);
    return true;
  } catch (...) {
    const Failure failure = current_failure();
    set_last_error(failure.reason);
    if (failure.delay) sleep_until(deadline_after(*failure.delay), first_attempt_.stop);
    return false;
  }
}

HandlerRunner::Outcome HandlerRunner::recover(const Batch& batch, const Event& event) {
  const RetryPolicy& policy = config_.options.retry;
  const Time first_failure = Time::now();
  Delivery delivery = first_attempt_;
  for (Failure failure = current_failure();;) {
    set_last_error(failure.reason);
    if (delivery.stop.stop_requested() && !failure.is_final) return Outcome::left;
    if (failure.is_last(delivery.attempt, policy)) {
      const bool stored = dead_letter({.event = event,
                                       .reason = failure.reason,
                                       .attempts = delivery.attempt,
                                       .first_failure = first_failure});
      return stored ? Outcome::dead : Outcome::left;
    }
    const auto wait = failure.wait_after(delivery.attempt, policy);
    if (!sleep_until(deadline_after(wait), delivery.stop) || batch.abandoned()) {
      return Outcome::left;
    }
    if (delivery.attempt < std::numeric_limits<int>::max()) ++delivery.attempt;
    ++retried_;
    try {
      call(event, delivery);
      return Outcome::handled;
    } catch (...) {
      failure = current_failure();
    }
  }
}

bool HandlerRunner::dead_letter(DeadLetter letter) {
  letter.subscriber = config_.name;
  const std::string reason = letter.reason;
  try {
    dead_letter_queue_.add(std::move(letter), {Deadline::max(), first_attempt_.stop},
                           [&](const std::string& stall) { set_last_error(stall); });
  } catch (const Error&) {
    return false;
  }
  set_last_error(reason);
  ++dead_;
  return true;
}

void HandlerRunner::set_last_error(std::string message) {
  const std::scoped_lock lock(mutex_);
  last_error_ = std::move(message);
}

void HandlerRunner::report(SubscriberStats& stats) const {
  stats.retried = retried_;
  stats.dead = dead_;
  const std::scoped_lock lock(mutex_);
  stats.last_error = last_error_;
}

}  // namespace busway
