#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <limits>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <busway/time.h>

#include "jetstream/api.h"
#include "jetstream/inbox.h"

namespace busway::jetstream {

/// Identifies a stored message. The sequence alone does not: a recreated stream counts from 1.
struct MessageId {
  std::uint64_t sequence = 0;
  /// When the server stored it.
  Time time{};

  auto operator<=>(const MessageId&) const = default;
};

/// A message of a stream, as a consumer delivered it.
struct Delivered {
  Message message;
  MessageId stamp;
  /// 1 the first time.
  std::uint64_t deliveries;
  /// How many more the consumer had to deliver.
  std::uint64_t pending;
};

/// Empty when its reply subject is not that of a delivery.
std::optional<Delivered> read_delivery(Message message);

/// The server's `max_request_batch`, when the status refuses a pull for asking for more.
std::optional<std::size_t> read_batch_limit(const Message& status);

/// Pulls from one consumer, and holds each message until it is acknowledged or given back.
/// One thread drives it; the calls that say so may come from others.
class Puller {
 public:
  /// Throws Error when the server refuses another subscription.
  Puller(Connection& connection, const std::string& stream, const std::string& consumer);

  /// Holds everything back until the messages that an earlier puller left unacknowledged have come
  /// again, and then gives all out in the stream's order. The server's own order is that of giving
  /// back or timing out, and a purge makes 2.10 forget what was given back until it times out.
  /// A call while resuming counts anew, since that puller may have been still at work.
  void resume_in_order(const ConsumerInfo& consumer);
  [[nodiscard]] bool resuming() const;
  void stop_resuming();

  /// Asks for up to this many messages, unless a request is still open.
  void want(std::size_t messages);
  /// The next message, in order of arrival. A second delivery of one that is held, or was just
  /// acknowledged, is left out. It may return early, empty.
  std::optional<Delivered> next(std::chrono::milliseconds timeout);
  /// How long the open request has found nothing to deliver.
  [[nodiscard]] Clock::duration quiet_for() const;

  /// They leave together. In a quick flow they may wait for others, until `next` finds nothing or
  /// `keep_alive` is called.
  void acknowledge(const std::vector<MessageId>& stamps);
  void give_back(const MessageId& stamp, std::chrono::milliseconds delay);
  /// Ends the open request, and gives back all that is held. Returns once the server has processed
  /// that and every earlier acknowledgement.
  void give_back_all(Deadline deadline);
  /// Drops all that is held, when the consumer that delivered it is gone.
  void forget_all();

  /// Whether the consumer has lately seemed to be gone. Asking clears it.
  bool take_suspicion() { return suspicion_.exchange(false); }

  /// Any thread: tells the server that messages held for longer than `interval` are in progress.
  void keep_alive(std::chrono::milliseconds interval);
  /// Any thread: waits until the server has processed the acknowledgements so far.
  void confirm_acknowledgements(std::chrono::milliseconds timeout);
  /// Any thread: keeps a consumer that is not durable from expiring while nothing is pulled.
  void keep_consumer();
  /// Any thread: makes `next` return.
  void interrupt();

 private:
  struct Held {
    std::string reply;
    Clock::time_point touched;
  };
  struct Pull {
    std::string reply{};
    std::size_t remaining;
    /// It ends soon, whether or not messages come.
    bool brief;
    Deadline give_up_at;
  };

  struct Resumption {
    Deadline give_up_at;
    std::uint64_t missing = 0;
    std::uint64_t through = 0;
    /// The last to arrive was one of the missing.
    bool found_some = false;
    std::size_t bytes = 0;
  };

  // These need inbox_mutex_.
  void note_resumption(const MessageId& stamp, std::size_t bytes);
  void end_resumption();
  void pull(std::size_t messages, std::chrono::milliseconds expiry);
  bool receive(std::chrono::milliseconds timeout);
  void on_status(const Message& status);
  void on_delivery(Message message);
  void end_pull(Deadline deadline);

  bool holds_any();
  bool has_unsent();
  void send_unsent();

  Connection& connection_;
  const std::string pull_subject_;
  std::atomic<bool> suspicion_ = false;

  mutable std::mutex inbox_mutex_;
  Inbox inbox_;
  std::deque<Delivered> arrived_;
  std::optional<Pull> pull_;
  std::uint64_t pulls_ = 0;
  Clock::time_point last_arrival_;
  std::optional<Clock::time_point> quiet_since_;
  Clock::time_point pull_again_at_;
  std::optional<Resumption> resumption_;
  /// Lowered when the server refuses a pull for its size.
  std::size_t max_batch_ = std::numeric_limits<std::size_t>::max();
  std::atomic<Clock::time_point> last_pull_at_ = Clock::now();

  std::mutex held_mutex_;
  std::map<MessageId, Held> held_;
  /// The latest messages that were acknowledged.
  std::deque<MessageId> finished_;
  Clock::time_point acknowledged_at_;
  /// Each is a reply subject, and what to say there.
  std::deque<std::pair<std::string, std::string>> unsent_;
  /// The reply subject of the last acknowledgement, until the server is known to have it.
  std::string unconfirmed_;
};

}  // namespace busway::jetstream
