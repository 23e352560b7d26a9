#pragma once

#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "base/mutex.h"
#include "bindings/nats/consume/mailboxes.h"
#include "bindings/nats/group_state/peer_discovery.h"
#include "bindings/nats/namespace/namespace_client.h"
#include "bindings/nats/namespace/stored_dead_letters.h"
#include "bindings/nats/publish/publisher.h"
#include "bindings/nats/retention/stream_maintainer.h"
#include "bindings/nats/scheduling/stored_schedule.h"

namespace busway::nats {

class Member;

/// What a bus and its members share. The connection closes once the bus has closed and the last
/// member has handed back its frames.
class Session {
 public:
  Session(Address address, const std::shared_ptr<const BusOptions>& options);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  NamespaceClient client;
  PeerDiscovery peers;
  StoredDeadLetters dead_letters;
  DeadLetterQueue dead_letter_queue;
  StreamMaintainer maintainer;
  Publisher publisher;
  StoredSchedule schedule;

  std::shared_ptr<Mailbox> open_mailbox(const std::string& consumer);
  void enter(const std::shared_ptr<Member>& member);
  void exit(const Member& member);
  /// Returns how many events are not known to be stored.
  std::uint64_t close();

 private:
  std::vector<std::shared_ptr<Member>> members();
  void end();
  void tick(const std::stop_token& stop);

  Mutex mutex_;
  std::vector<std::shared_ptr<Member>> members_ GUARDED_BY(mutex_);
  bool closed_ GUARDED_BY(mutex_) = false;
  /// Made on first use, because it costs two subscriptions and their threads.
  std::optional<Mailboxes> mailboxes_ GUARDED_BY(mutex_);
  /// One timer for the publisher's deadlines, the schedule, and every member's held frames.
  std::jthread ticker_;
};

}  // namespace busway::nats
