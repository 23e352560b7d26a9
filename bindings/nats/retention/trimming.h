#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "bindings/nats/groups/peer_discovery.h"
#include "bindings/nats/namespace/namespace_client.h"

namespace busway::nats {

/// Who is owed what in the stream of events, at one moment.
struct Claims {
  /// Nothing before this sequence is owed to any name, or to any durable consumer.
  std::uint64_t first_owed;
  /// Who is owed that one. Empty when nothing is owed.
  std::string behind;
  std::vector<jetstream::ConsumerInfo> unnamed;
};

/// About how much of the stream's capacity lies from this sequence on, from 0 to 1.
double owed_share(const jetstream::StreamInfo& stream, std::uint64_t first_owed);

/// Every consumer, and a stand-in for each name whose consumer is missing. Throws Error.
std::vector<jetstream::ConsumerInfo> all_consumers(NamespaceClient& client,
                                                   const jetstream::Api& api,
                                                   const jetstream::StreamInfo& stream);

/// `stream` must have been read first. Throws Error at the least doubt.
Claims read_claims(NamespaceClient& client, const jetstream::Api& api,
                   const jetstream::StreamInfo& stream);

/// Discards the history before `wanted` that nobody is owed, and tells the unnamed subscribers that
/// it overtakes. False when there was none. Throws Error.
bool trim(NamespaceClient& client, const jetstream::Api& api, PeerDiscovery& peers,
          const jetstream::StreamInfo& stream, const Claims& claims, std::uint64_t wanted);

}  // namespace busway::nats
