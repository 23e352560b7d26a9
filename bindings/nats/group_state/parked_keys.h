#pragma once

#include <functional>
#include <string>
#include <vector>

#include <busway/subscription.h>

#include "bindings/nats/group_state/parked_messages.h"
#include "bindings/nats/group_state/peer_discovery.h"
#include "bus/delivery/group_dispatcher.h"

namespace busway::nats {

/// What any process can see of a group's parked keys, and do with them, whether or not a member is
/// running. Every call throws Error.
class ParkedKeys {
 public:
  ParkedKeys(NamespaceClient& client, const std::string& consumer);

  /// It costs one request.
  [[nodiscard]] ParkingSummary summary(const jetstream::Api& api) const;
  /// Sorted by key. It reads every parked event.
  std::vector<ParkedKey> list();
  /// Stores a request for the group's leader, and waits a few seconds for a running one to take it.
  /// Returns how many parked events the key has.
  std::uint64_t request(std::string_view key, ParkedKeyAction action, PeerDiscovery& peers);
  /// For the leader: calls `act` for each stored request, and deletes it.
  void take_requests(const jetstream::Api& api,
                     const std::function<void(std::string_view key, ParkedKeyAction)>& act) const;

  /// As ParkingStore::scan.
  void scan(const std::function<void(ParkedEvent)>& visit);

  using Selector = std::function<bool(const Event&)>;
  std::uint64_t count(const Selector& selects);
  /// Deletes the selected events. A running leader finds them gone when their turn comes.
  void discard(const Selector& selects);

 private:
  struct Entry {
    std::vector<std::uint64_t> ids;
    ParkedKey key;
    bool is_selected = false;
  };
  /// One entry for each event, by its place in the order of delivery.
  std::map<std::uint64_t, Entry> read_all(const Selector& selects);

  NamespaceClient& client_;
  const std::string consumer_;
  const std::string state_subject_;
  ParkedMessages messages_;
};

}  // namespace busway::nats
