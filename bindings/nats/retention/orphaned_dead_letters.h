#pragma once

#include "bindings/nats/group_state/peer_discovery.h"

namespace busway::nats {

/// Deletes the dead letters of subscribers without a group that ended without doing so themselves.
/// Nobody could ever be given them again. Throws Error.
void delete_orphaned_dead_letters(NamespaceClient& client, const jetstream::Api& api,
                                  PeerDiscovery& peers);

}  // namespace busway::nats
