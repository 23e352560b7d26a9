#include "bus/delivery/attempts.h"

#include <optional>

#include "base/clock.h"
#include "base/uuid.h"
#include "bus/log.h"
#include "base/pattern.h"
#include "base/text.h"

namespace busway {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_reason_bytes = 2048;

struct Failure {
  std::string reason;
  bool is_final = false;
  std::optional<std::chrono::milliseconds> delay{};
};

Failure current_failure() {
  const auto reason_of = [](const std::exception& error) {
    return printable(error.what(), max_reason_bytes);
  };
  try {
    throw;
  } catch (const Reject& rejection) {
    return {reason_of(rejection), true};
  } catch (const RetryAfter& request) {
    return {reason_of(request), false, request.delay()};
  } catch (const std::exception& error) {
    return {reason_of(error)};
  } catch (...) {
    return {"the handler threw something other than a std::exception"};
  }
}

std::chrono::milliseconds backoff_after(int attempts, const RetryPolicy& policy) {
  const auto longest = std::max(policy.backoff, policy.max_backoff);
  auto wait = policy.backoff;
  for (int i = 1; i < attempts && wait > 0ms && wait < longest; ++i) {
    wait = wait > longest / 2 ? longest : wait * 2;
  }
  return wait;
}

}  // namespace

Attempts::Attempts(const SubscriberPlan& plan, DeadLetterStore& dead_letters, std::stop_token stop)
    : plan_(plan), dead_letters_(dead_letters), first_attempt_{1, std::move(stop)} {}

const Handler& Attempts::handler_for(const Event& event) const {
  const std::vector<std::string>& general = plan_.options.channels;
  for (const Handler& handler : plan_.handlers) {
    if (handler.channel.empty() ? general.empty() || matches_any(general, event.type())
                                : handler.channel == event.type() ||
                                      (has_wildcard(handler.channel) &&
                                       matches(handler.channel, event.type()))) {
      return handler;
    }
  }
  throw Reject("no handler takes this channel");
}

bool Attempts::try_together(std::span<const Event> events) {
  try {
    plan_.handlers[0].many(events, first_attempt_);
    return true;
  } catch (...) {
    set_last_error(current_failure().reason);
    return false;
  }
}

Attempts::Outcome Attempts::recover(const Batch& batch, const Event& event) {
  const RetryPolicy& policy = plan_.options.retry;
  const Time first_failure = Time::now();
  Delivery delivery = first_attempt_;
  for (Failure failure = current_failure();;) {
    set_last_error(failure.reason);
    if (delivery.stop.stop_requested() && !failure.is_final) return Outcome::left;
    if (failure.is_final || should_dead_letter(delivery.attempt, policy.max_attempts)) {
      const bool buried = bury({.event = event,
                                .reason = failure.reason,
                                .attempts = delivery.attempt,
                                .first_failure = first_failure});
      return buried ? Outcome::dead : Outcome::left;
    }
    const auto wait = failure.delay.value_or(backoff_after(delivery.attempt, policy));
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

bool Attempts::bury(DeadLetter letter) {
  letter.subscriber = plan_.name;
  letter.last_failure = Time::now();
  if (!letter.first_failure.is_set()) letter.first_failure = letter.last_failure;
  const std::string token = random_token();
  for (auto wait = 10ms;; wait = std::min(wait * 2, 500ms)) {
    try {
      dead_letters_.add(letter, token);
      break;
    } catch (const Error& error) {
      const std::string message =
          fmt::format("stopped at an event whose dead letter cannot be stored: {}", error.what());
      if (wait == 10ms) {
        log(*plan_.bus, LogLevel::error, "subscriber {} {}", quote(plan_.name), message);
      }
      set_last_error(message);
    }
    if (!sleep_until(Clock::now() + wait, first_attempt_.stop)) return false;
  }
  set_last_error(letter.reason);
  ++dead_;
  announce(letter);
  return true;
}

// The reason stays out of the log: it is the handler's text, and may quote the payload.
void Attempts::announce(const DeadLetter& letter) {
  const BusOptions& bus = *plan_.bus;
  log(bus, LogLevel::warning, "subscriber {} gave up on {} from {}; it is dead letter {}",
      quote(plan_.name), letter.event ? "event " + quote(letter.event->id()) : "a message",
      printable(letter.original_subject), letter.id);
  try {
    if (bus.on_dead_letter) bus.on_dead_letter(letter);
  } catch (...) {
    log(bus, LogLevel::error, "on_dead_letter threw for dead letter {}, which is still stored",
        letter.id);
  }
}

void Attempts::set_last_error(std::string message) {
  const std::scoped_lock lock(mutex_);
  last_error_ = std::move(message);
}

void Attempts::report(SubscriberStats& stats) const {
  stats.retried = retried_;
  stats.dead = dead_;
  const std::scoped_lock lock(mutex_);
  stats.last_error = last_error_;
}

}  // namespace busway
