#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "jetstream/api.h"
#include "jetstream/delivered.h"
#include "jetstream/pending_acks.h"

namespace busway::jetstream {

/// Puts one consumer's deliveries back in the stream's order.
///
/// A gap in the consumer sequence shows that a delivery went elsewhere, but not which message it
/// was. So the buffer holds everything back, and compares the consumer's count of unacknowledged
/// messages with the number that this client has. The difference is the number of missing messages,
/// which the server sends again within `ack_wait`.
///
/// The consumer sequence can also go back: 2.10 delivers before it has replicated, a single server
/// saves it only now and then, and a recreated consumer counts from 1. That is treated as a gap.
///
/// Until the first `count`, it passes everything through. Not thread-safe.
class ReorderBuffer {
 public:
  /// Takes every delivery, in order of arrival, and discards duplicates. Returns whether it was one
  /// of the missing messages.
  bool add(Delivered delivered, PendingAcks::Arrival arrival);
  /// The next message that is not held back.
  std::optional<Delivered> take();
  [[nodiscard]] bool has_ready() const { return !ready_.empty(); }

  [[nodiscard]] bool keeps_order() const { return keeps_order_; }
  /// Whether it holds messages back, and needs `count` to be called regularly.
  [[nodiscard]] bool is_waiting() const { return wait_.has_value(); }
  /// How many messages to pull while it waits. A pull that finds no missing message brings a new
  /// one, so this is 1 until the missing ones begin to arrive.
  [[nodiscard]] std::uint64_t worth_pulling() const;
  /// Finds out how many messages are missing. This client has `known` of the unacknowledged ones.
  void count(const ConsumerInfo& consumer, std::uint64_t known);
  /// A pull request failed, so deliveries may have been lost.
  void on_failure();

  /// Drops all messages, and expects a consumer that counts from 1.
  void restart();

 private:
  /// A number of messages that are yet to come, at or below a stream sequence.
  struct Missing {
    std::uint64_t messages = 0;
    std::uint64_t through = 0;

    bool note_arrival(const MessageId& stamp);
  };

  struct Wait {
    std::vector<Delivered> held{};
    std::size_t bytes = 0;
    /// By the latest count. Empty when there was a gap after it.
    std::optional<Missing> missing{};
    /// Those that an earlier client left. They are counted apart, because that client may still
    /// acknowledge a message that is held here, which would hide a missing one from `missing`.
    Missing inherited{};
    /// A count must cover the deliveries before this consumer sequence.
    std::uint64_t gap_end = 0;
    /// How many counts were followed by a gap, with no failure to explain it.
    int unexplained_gaps = 0;
    bool last_was_missing = false;
    /// The server has answered every count since then, and no delivery was lost.
    std::optional<Clock::time_point> healthy_since{};
    Clock::time_point counted_at{};
    Clock::time_point began_at = Clock::now();
  };

  void on_gap(std::uint64_t consumer_sequence);
  bool has_waited_enough(Wait& wait) const;
  void release_if_complete();
  void release();

  std::deque<Delivered> ready_;
  std::optional<Wait> wait_;
  bool keeps_order_ = false;
  /// The consumer's settings at the latest count.
  std::uint64_t start_ = 0;
  std::chrono::milliseconds ack_wait_{};
  /// The consumer sequences of the latest delivery, and of the latest count.
  std::uint64_t last_delivery_ = 0;
  std::uint64_t last_count_ = 0;
  /// Until then, another client is taken to be pulling too, so there is no order to restore.
  Clock::time_point shared_until_;
};

}  // namespace busway::jetstream
