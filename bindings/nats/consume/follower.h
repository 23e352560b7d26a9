#pragma once

#include <condition_variable>
#include <memory>
#include <string>

#include "bindings/nats/consume/mailboxes.h"
#include "bus/delivery/subscriber.h"

namespace busway::nats {

/// A member's part while another member leads its group: it asks the leader for work, gives the
/// assignments to its own workers, and reports their results. Thread-safe.
class Follower {
 public:
  Follower(Subscriber& member, std::shared_ptr<Mailbox> mailbox,
           std::chrono::milliseconds ack_wait);

  void on_message(members::Message& message, const std::string& sender);
  /// Sends the Hello that is due, and returns when to call it again.
  Deadline tend();
  /// Waits until a leader has let this member join.
  void await_leader(Deadline deadline);
  /// Starts no further handler, and tells the leader if none is running any more.
  void stop();

 private:
  /// What the results of one session's assignments need. They may come after the session has ended.
  struct Session;

  void begin_session() REQUIRES(mutex_);
  /// Has the workers return what they have. The next session begins when they have done so.
  void end_session() REQUIRES(mutex_);
  void on_grant(const members::Message& message, const std::string& sender) REQUIRES(mutex_);
  void on_assignment(members::Assignment& message) REQUIRES(mutex_);
  void send_hello() REQUIRES(mutex_);

  Subscriber& member_;
  const std::shared_ptr<Mailbox> mailbox_;
  const std::chrono::milliseconds hello_interval_;

  Mutex mutex_;
  std::condition_variable_any joined_;
  /// Null until `tend` is called, and after `stop`.
  std::shared_ptr<Session> session_ GUARDED_BY(mutex_);
  std::uint64_t assignments_received_ GUARDED_BY(mutex_) = 0;
  bool is_leaving_ GUARDED_BY(mutex_) = false;
  Deadline next_hello_ GUARDED_BY(mutex_);
};

}  // namespace busway::nats
