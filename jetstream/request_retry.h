#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>

#include "base/clock.h"
#include "jetstream/connection.h"

namespace busway::jetstream {

/// Decides how long each try of a request waits for its answer, and whether there is another try.
/// Every JetStream request is retried by this one rule.
class RequestRetry {
 public:
  RequestRetry(const Connection& connection, CallContext context);

  /// How long the present try may wait.
  [[nodiscard]] std::chrono::milliseconds timeout() const;

  /// Waits until the next try may be sent, or throws Error when there will be none. `reason` is the
  /// server's temporary refusal, or empty when no answer came.
  void prepare_next_try(std::string_view reason = {});

 private:
  const Connection& connection_;
  const CallContext context_;
  const std::uint64_t first_generation_;
  std::chrono::milliseconds timeout_{1000};
  Clock::time_point try_began_ = Clock::now();
};

}  // namespace busway::jetstream
