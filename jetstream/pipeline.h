#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "jetstream/connection.h"

namespace busway::jetstream {

/// Many requests for the price of one round trip. Thread-safe.
class Pipeline {
 public:
  /// Makes request `i`, anew for each try. Its data must last until the next call.
  using Make = std::function<Outgoing(std::size_t i)>;
  /// Reads the answer to request `i`. To have it sent again, it throws an ApiError that will pass.
  using Read = std::function<void(std::size_t i, const Message& answer)>;

  explicit Pipeline(Connection& connection);

  /// Sends `count` requests in order, and again those that go unanswered, until `read` has accepted
  /// an answer to each. Throws Error when its patience is spent, and whatever else `read` throws.
  void run(std::size_t count, const Make& make, const Read& read, const CallContext& context);

 private:
  struct Round;

  /// An answer for each of the chosen requests that got one in time.
  std::vector<std::optional<Message>> ask(const std::vector<std::size_t>& chosen, const Make& make,
                                          std::chrono::milliseconds silence,
                                          const CallContext& context);
  void on_answer(Message answer);

  Connection& connection_;
  const std::string inbox_;
  std::mutex mutex_;
  /// By the number of their first request.
  std::map<std::uint64_t, Round*> rounds_;
  std::uint64_t next_number_ = 0;
  Listener answers_;
};

}  // namespace busway::jetstream
