#pragma once

#include <map>
#include <memory>
#include <string>

#include "bindings/nats/consume/mailboxes.h"
#include "bindings/nats/group_state/lease.h"
#include "bus/delivery/group_dispatcher.h"

namespace busway::nats {

/// A leader's side of its followers: it adds them to the dispatcher, sends them their assignments,
/// and takes the work of a silent one back once its permit has certainly expired. Thread-safe.
class RemoteMembers {
 public:
  RemoteMembers(Dispatcher& dispatcher, Mailbox& mailbox, const Term& term,
                std::chrono::milliseconds ack_wait);
  RemoteMembers(const RemoteMembers&) = delete;
  RemoteMembers& operator=(const RemoteMembers&) = delete;
  ~RemoteMembers();

  /// Lets followers join from now on, and tells them so.
  void open();
  void on_message(members::Message& message, const std::string& sender);
  /// Call it several times a second.
  void remove_silent();
  /// Asks every follower to return its assignments.
  void recall();
  /// Ends every session, and takes back what the followers still have.
  void close();

 private:
  class RemoteMember;
  using Members = std::map<std::string, std::unique_ptr<RemoteMember>>;

  void on_hello(const members::Message& message, const std::string& sender) REQUIRES(mutex_);
  void end_session(const std::string& session, const std::string& address);
  Members::iterator remove(Members::iterator member, bool has_died) REQUIRES(mutex_);

  Dispatcher& dispatcher_;
  Mailbox& mailbox_;
  const Term& term_;
  /// Longer than any permit lasts.
  const std::chrono::milliseconds longest_silence_;
  /// Taken before the dispatcher's lock.
  Mutex mutex_;
  bool is_open_ GUARDED_BY(mutex_) = false;
  /// By session.
  Members members_ GUARDED_BY(mutex_);
  /// When each session said goodbye. A Hello to the group and a Goodbye to the leader arrive on
  /// different threads, so the Hello can come last, and must not add the member again.
  std::map<std::string, Clock::time_point> departed_ GUARDED_BY(mutex_);
};

}  // namespace busway::nats
