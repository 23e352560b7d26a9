#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "base/mutex.h"
#include "bindings/nats/consume/member_messages.pb.h"
#include "bindings/nats/namespace/namespace_client.h"

namespace busway::nats {

/// Carries messages between the members of consumer groups, for one bus. A message that is too
/// large for the server travels in parts. Thread-safe.
class Mailboxes {
 public:
  /// Called on one of the connection's threads, for one message at a time. `sender` is an address.
  using Receive = std::function<void(members::Message& message, const std::string& sender)>;

  explicit Mailboxes(NamespaceClient& client);

  /// One member's mailbox.
  class Mailbox {
   public:
    Mailbox(NamespaceClient& client, std::string address, std::string group_address)
        : connection_(client.connection()),
          codec_(client.codec()),
          address_(std::move(address)),
          group_address_(std::move(group_address)) {}

    /// Replaces the receiver, and waits for a call that is under way. Null receives nothing.
    void receive_with(Receive receive);
    void send(const std::string& recipient, members::Message& message);
    void send_to_group(members::Message& message) { send(group_address_, message); }

   private:
    friend class Mailboxes;
    void on_message(const jetstream::Message& message);

    jetstream::Connection& connection_;
    const StorageCodec& codec_;
    const std::string address_;
    const std::string group_address_;
    /// Keeps the parts of one message together.
    Mutex send_mutex_;
    Mutex receive_mutex_;
    Receive receive_ GUARDED_BY(receive_mutex_);
    /// By sender: the parts that have come so far.
    std::map<std::string, std::string> unfinished_ GUARDED_BY(receive_mutex_);
  };

  std::shared_ptr<Mailbox> open(const std::string& consumer);

 private:
  void on_message(const jetstream::Message& message);

  NamespaceClient& client_;
  const std::string own_prefix_;
  Mutex mutex_;
  std::uint64_t opened_ GUARDED_BY(mutex_) = 0;
  /// Each mailbox is here under its own address and under its group's.
  std::multimap<std::string, std::weak_ptr<Mailbox>, std::less<>> by_address_ GUARDED_BY(mutex_);
  jetstream::Listener to_groups_;
  jetstream::Listener to_members_;
};

using Mailbox = Mailboxes::Mailbox;

}  // namespace busway::nats
