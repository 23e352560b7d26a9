#include "jetstream/request_retry.h"

#include "base/fail.h"

namespace busway::jetstream {

using namespace std::chrono_literals;

RequestRetry::RequestRetry(const Connection& connection, CallContext context)
    : connection_(connection),
      context_(std::move(context)),
      first_generation_(connection.generation()) {}

std::chrono::milliseconds RequestRetry::timeout() const {
  return std::min(timeout_, time_until(context_.deadline));
}

void RequestRetry::prepare_next_try() {
  if (const auto timed_out_at = Clock::now(); timed_out_at - try_began_ >= timeout_) {
    // On a slow link, the request or its answer may still be under way. The next try waits until
    // the link is clear, and its timeout grows by the time that this took.
    while (connection_.connected() && !connection_.is_overdue(timed_out_at) &&
           context_.pause(5ms)) {
    }
    const auto delay = std::chrono::ceil<std::chrono::milliseconds>(Clock::now() - timed_out_at);
    timeout_ = std::min(timeout_ * 3 / 2, 4000ms) + (connection_.connected() ? delay * 3 / 2 : 0ms);
  }
  if (connection_.closed()) fail(ErrorCode::closed, "the bus is closed");
  // A server that closes the connection because of a limit will close the next one too.
  if (const std::string refusal = connection_.last_refusal();
      !refusal.empty() && connection_.generation() > first_generation_ + 1) {
    fail(ErrorCode::unavailable, "the NATS server keeps closing the connection, and says: {}",
         refusal);
  }
  if (!context_.pause(20ms)) {
    fail(ErrorCode::unavailable, "{}",
         temporary_error_.empty() ? connection_.explain_silence() : temporary_error_);
  }
  temporary_error_.clear();
  try_began_ = Clock::now();
}

}  // namespace busway::jetstream
