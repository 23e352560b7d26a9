#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <utility>

#include "jetstream/delivered.h"
#include "jetstream/inbox.h"

namespace busway::jetstream {

/// Sends pull requests to one consumer, one at a time, and reads the answers. One thread at a time
/// may use it, except for the calls that say otherwise.
class PullRequests {
 public:
  struct Answer {
    /// False when nothing arrived in time.
    bool arrived = false;
    /// Empty when the answer was a status.
    std::optional<Delivered> delivered{};
  };

  /// Throws Error when the server refuses another subscription.
  PullRequests(Connection& connection, const std::string& stream, const std::string& consumer);

  /// Whether a request is open, and its answer is due. Read the inbox before `check_health`.
  [[nodiscard]] bool is_late() const { return open_ && Clock::now() >= open_->give_up_at; }
  /// Drops the open request if it was lost with a connection or a server.
  void check_health();
  /// Whether a request was lost or refused since the last call.
  bool take_failure() { return std::exchange(failed_, false); }

  [[nodiscard]] bool is_open() const { return open_.has_value(); }
  /// Whether no request is open, and no pause is in force.
  [[nodiscard]] bool can_send() const { return !open_ && Clock::now() >= paused_until_; }
  /// Whether a message has arrived in the last second.
  [[nodiscard]] bool is_flowing() const;
  /// A request cannot be cancelled. This one expires soon, so that a clean stop can wait it out.
  void send_brief(std::size_t messages);
  /// A long request for one message, so that the first arrival ends it.
  void send_idle();
  /// Replaces the pause before the next request.
  void pause_for(Clock::duration time) { paused_until_ = Clock::now() + time; }

  /// Waits up to the timeout, but not past the end of a pause.
  Answer receive(std::chrono::milliseconds timeout);
  /// The time since the first request that was sent after the last message arrived.
  [[nodiscard]] Clock::duration quiet_for() const;
  /// The same, but only the time for which the server has said that it had nothing.
  [[nodiscard]] Clock::duration empty_for() const { return empty_for_; }

  /// Whether the open request is likely to end by itself soon.
  [[nodiscard]] bool ends_soon() const;
  /// Makes the server drop the open request. `receive` still returns what was on its way.
  void abandon();
  /// Stops listening until the next `check_health`.
  void close();
  /// Forgets the open request, when its consumer is gone.
  void forget() { open_.reset(); }

  /// Any thread: keeps a consumer that is not durable from expiring while nothing is pulled.
  void keep_consumer();
  /// Any thread: makes `receive` return.
  void interrupt();

 private:
  struct Request {
    std::string reply{};
    std::size_t remaining;
    bool brief;
    Deadline give_up_at;
  };

  void send(std::size_t messages, std::chrono::milliseconds expiry);
  void on_status(const Message& status);
  void on_delivery();
  void on_failure();

  Connection& connection_;
  const std::string subject_;
  Inbox inbox_;
  std::optional<Request> open_;
  std::uint64_t sent_ = 0;
  bool failed_ = false;
  /// Lowered when the server refuses a request for its size.
  std::size_t max_batch_ = std::numeric_limits<std::size_t>::max();
  Clock::time_point paused_until_;
  Clock::time_point last_arrival_;
  std::optional<Clock::time_point> quiet_since_;
  Clock::duration empty_for_{};
  std::atomic<Clock::time_point> last_sent_at_ = Clock::now();
};

}  // namespace busway::jetstream
