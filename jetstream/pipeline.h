#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "jetstream/connection.h"

namespace busway::jetstream {

/// Sends many requests without waiting for each answer, so that they share one round trip.
/// Thread-safe.
class Pipeline {
 public:
  /// Builds request `i`, once for each try. Its data must stay valid until the next call.
  using Make = std::function<Outgoing(std::size_t i)>;
  /// Reads the answer to request `i`. It throws a temporary ApiError to have the request sent
  /// again.
  using Read = std::function<void(std::size_t i, const Message& answer)>;

  explicit Pipeline(Connection& connection);

  [[nodiscard]] Connection& connection() const { return connection_; }

  /// Sends `count` requests in order, and resends those that get no answer, until `read` has
  /// accepted an answer to each. Throws Error at the deadline, and passes on any other exception
  /// from `read`.
  void run(std::size_t count, const Make& make, const Read& read, const CallContext& context);

 private:
  struct Batch;

  /// Sends these requests once, and returns the answers that arrive in time.
  std::vector<std::optional<Message>> send_batch(const std::vector<std::size_t>& indexes,
                                                 const Make& make,
                                                 std::chrono::milliseconds timeout,
                                                 const CallContext& context);
  void on_answer(Message answer);

  Connection& connection_;
  const std::string inbox_;
  Mutex mutex_;
  /// The batches that wait for answers, by the number of their first request.
  std::map<std::uint64_t, Batch*> batches_ GUARDED_BY(mutex_);
  std::uint64_t next_number_ GUARDED_BY(mutex_) = 0;
  Listener answers_;
};

}  // namespace busway::jetstream
