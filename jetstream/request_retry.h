#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "base/clock.h"
#include "jetstream/api_error.h"
#include "jetstream/connection.h"

namespace busway::jetstream {

/// Decides how long each try of a request waits for its answer, and whether there is another try.
/// Every call that waits for a JetStream request retries it by this one rule.
class RequestRetry {
 public:
  RequestRetry(const Connection& connection, CallContext context);

  /// How long the current try may wait.
  [[nodiscard]] std::chrono::milliseconds timeout() const;

  /// Calls `read_reply`. Returns false if that throws a temporary ApiError, which means that the
  /// request must be sent again.
  template <class Function>
  bool accept(Function read_reply) {
    try {
      read_reply();
      return true;
    } catch (const ApiError& error) {
      if (!error.is_temporary()) throw;
      temporary_error_ = error.what();
      return false;
    }
  }

  /// Waits until the next try may be sent, or throws Error when there will be none.
  void prepare_next_try();

 private:
  const Connection& connection_;
  const CallContext context_;
  const std::uint64_t first_generation_;
  std::chrono::milliseconds timeout_{1000};
  Clock::time_point try_began_ = Clock::now();
  /// What the server answered to the current try. Empty if no answer came.
  std::string temporary_error_;
};

}  // namespace busway::jetstream
