#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "jetstream/api.h"
#include "jetstream/delivered.h"

namespace busway::jetstream {

/// The messages that one client has received and not yet acknowledged, and what it has to tell the
/// server about them. Thread-safe.
class PendingAcks {
 public:
  enum class Arrival : std::uint8_t {
    /// This client did not have the message.
    unknown,
    /// This client gave it back with a delay.
    returned,
    /// It is pending here already, or was just acknowledged.
    duplicate
  };

  explicit PendingAcks(Connection& connection) : connection_(connection) {}

  /// The message is pending from now on, unless it is a duplicate.
  Arrival add(const Delivered& delivered);
  [[nodiscard]] bool empty() const;
  /// How many of the consumer's unacknowledged messages are pending here, or were given back with
  /// a delay.
  std::uint64_t count_known(const ConsumerInfo& consumer);

  /// In a quick flow, acknowledgements wait for others, until `flush`.
  void acknowledge(const std::vector<MessageId>& stamps);
  /// Repeats the recent acknowledgements that the consumer may have missed.
  void acknowledge_again(const ConsumerInfo& consumer);
  void give_back(const MessageId& stamp, std::chrono::milliseconds delay);
  /// Returns once the server has processed this and every earlier acknowledgement.
  void give_back_all(Deadline deadline);
  /// Drops everything, and tells the server nothing.
  void clear();

  /// Tells the server that messages not mentioned to it for `interval` are in progress.
  void keep_alive(std::chrono::milliseconds interval);
  [[nodiscard]] bool can_flush() const;
  void flush();
  /// Waits until the server has processed the acknowledgements so far.
  void confirm(std::chrono::milliseconds timeout);

 private:
  struct Pending {
    std::string reply;
    Clock::time_point touched;
  };
  struct Acknowledged {
    MessageId stamp;
    std::string reply;
  };
  struct Unsent {
    std::string reply;
    std::string verb;
  };

  void send_unsent() REQUIRES(mutex_);

  Connection& connection_;
  mutable Mutex mutex_;
  std::map<MessageId, Pending> pending_ GUARDED_BY(mutex_);
  /// The messages that were given back with a delay, and when each is due again.
  std::map<MessageId, Deadline> delayed_ GUARDED_BY(mutex_);
  std::deque<Acknowledged> recent_ GUARDED_BY(mutex_);
  MessageId newest_ GUARDED_BY(mutex_);
  Clock::time_point acknowledged_at_ GUARDED_BY(mutex_);
  std::deque<Unsent> unsent_ GUARDED_BY(mutex_);
  /// The reply subject of the last acknowledgement, until the server is known to have it.
  std::string unconfirmed_ GUARDED_BY(mutex_);
};

}  // namespace busway::jetstream
