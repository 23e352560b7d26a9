#pragma once

#include <string>

#include "bindings/nats/group_state/peer_discovery.h"

namespace busway::nats {

// Consumer groups that are deleted after a time without members. Every call throws Error.

/// The largest possible duration means that the group stays.
void set_expiry(NamespaceClient& client, const jetstream::Api& api, const std::string& consumer,
                std::chrono::milliseconds after);
/// Starts the group's time again, if it expires at all.
void renew_expiry(NamespaceClient& client, const jetstream::Api& api, const std::string& consumer);

void delete_expired_groups(NamespaceClient& client, const jetstream::Api& api,
                           PeerDiscovery& peers);

}  // namespace busway::nats
