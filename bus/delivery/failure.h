#pragma once

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>

#include <busway/dead_letter.h>
#include <busway/handler.h>
#include <busway/options.h>

#include "base/text.h"

namespace busway {

/// What a handler's exception asks for.
struct Failure {
  std::string reason;
  bool is_final = false;
  std::optional<std::chrono::milliseconds> delay{};

  /// Whether the event becomes a dead letter after this many attempts.
  [[nodiscard]] bool is_last(int attempts, const RetryPolicy& policy) const {
    return is_final || should_dead_letter(attempts, policy.max_attempts);
  }

  /// How long to wait for the next attempt, after this many.
  [[nodiscard]] std::chrono::milliseconds wait_after(int attempts,
                                                     const RetryPolicy& policy) const {
    if (delay) return *delay;
    const auto longest = std::max(policy.backoff, policy.max_backoff);
    auto wait = policy.backoff;
    for (int i = 1; i < attempts && wait.count() > 0 && wait < longest; ++i) {
      wait = wait > longest / 2 ? longest : wait * 2;
    }
    return wait;
  }
};

/// Call while an exception is being handled.
inline Failure current_failure() {
  const auto reason_of = [](const std::exception& error) { return printable(error.what(), 2048); };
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

}  // namespace busway
