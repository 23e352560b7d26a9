#pragma once

#include <atomic>
#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "jetstream/api.h"
#include "jetstream/delivered.h"
#include "jetstream/pending_acks.h"
#include "jetstream/pull_requests.h"
#include "jetstream/reorder_buffer.h"

namespace busway::jetstream {

/// Pulls from one consumer, and holds each message until it is acknowledged or given back.
/// One thread drives it; the calls that say so may come from others.
class Puller {
 public:
  /// Throws Error when the server refuses another subscription.
  Puller(Connection& connection, const std::string& stream, const std::string& consumer);

  /// From the first call until `give_back_all`, messages come out in the stream's order. Whenever
  /// some are missing, because an earlier puller left them unacknowledged or a delivery was lost,
  /// the later ones are held back until they have come again. Messages that this puller gave back
  /// are not waited for.
  ///
  /// Call it before the first pull, and with fresh information about every 250 ms while `resuming`.
  /// It stops waiting when the server has answered for three times `ack_wait`, or when another
  /// client turns out to be pulling all the time.
  void resume_in_order(const ConsumerInfo& consumer);
  /// Whether messages are being held back. Any call that reads from the server can make it true.
  [[nodiscard]] bool resuming() const;

  /// Asks for up to this many messages, unless a request is still open.
  void want(std::size_t messages);
  /// The next message. A second delivery of one that is held, or was just acknowledged, is left
  /// out. It may return early, empty. While `resuming`, it asks for the missing messages itself.
  std::optional<Delivered> next(std::chrono::milliseconds timeout);
  /// How long requests have found nothing to deliver. After `resume_in_order`, it counts only time
  /// in which the server had nothing, and nothing was held back.
  [[nodiscard]] Clock::duration quiet_for() const;

  /// They leave together. In a quick flow they may wait for others, until `next` finds nothing or
  /// `keep_alive` is called.
  void acknowledge(const std::vector<MessageId>& stamps) { acks_.acknowledge(stamps); }
  void give_back(const MessageId& stamp, std::chrono::milliseconds delay) {
    acks_.give_back(stamp, delay);
  }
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
  void confirm_acknowledgements(std::chrono::milliseconds timeout) { acks_.confirm(timeout); }
  /// Any thread: keeps a consumer that is not durable from expiring while nothing is pulled.
  void keep_consumer() { requests_.keep_consumer(); }
  /// Any thread: makes `next` return.
  void interrupt() { requests_.interrupt(); }

 private:
  void pull(std::size_t messages) REQUIRES(mutex_);
  /// Returns false when nothing arrived.
  bool receive(std::chrono::milliseconds timeout) REQUIRES(mutex_);
  void receive_waiting() REQUIRES(mutex_);
  void note_failure() REQUIRES(mutex_);

  PendingAcks acks_;
  std::atomic<bool> suspicion_ = false;
  /// Held while waiting for a message.
  mutable Mutex mutex_;
  /// Used under `mutex_`, except for its calls that any thread may make.
  PullRequests requests_;
  ReorderBuffer buffer_ GUARDED_BY(mutex_);
};

}  // namespace busway::jetstream
