#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <string>

#include "base/mutex.h"
#include "bindings/nats/namespace/namespace_client.h"

namespace busway::nats {

/// Finds out whether a consumer group has running members, and passes notices to them, over core
/// NATS. Nothing here is stored, and a lost message costs only time. Thread-safe.
class PeerDiscovery {
 public:
  /// The notices that one member of this bus has been sent.
  struct Peer {
    /// The group's record has changed, or an operator has stored a request for its leader.
    std::atomic<bool> group_changed = false;
    /// Trimming went past undelivered events, up to this sequence.
    std::atomic<std::uint64_t> gap_before = 0;
  };

  explicit PeerDiscovery(NamespaceClient& client);

  std::shared_ptr<Peer> join(std::string consumer);
  void leave(const Peer& peer);

  /// Whether any member of the group is running, a standby included. It waits for an answer.
  [[nodiscard]] bool anyone_runs(const std::string& consumer);
  /// How many members of each group answer within the same wait.
  [[nodiscard]] std::vector<std::size_t> count_members(const std::vector<std::string>& consumers);

  void announce_change(const std::string& consumer);
  void announce_gap(const std::string& consumer, std::uint64_t before);

 private:
  void on_message(const jetstream::Message& message);

  NamespaceClient& client_;
  const std::string prefix_;
  Mutex mutex_;
  std::multimap<std::string, std::weak_ptr<Peer>, std::less<>> peers_by_group_ GUARDED_BY(mutex_);
  jetstream::Listener listener_;
};

}  // namespace busway::nats
