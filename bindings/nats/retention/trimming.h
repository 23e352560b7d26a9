#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "bindings/nats/group_state/peer_discovery.h"
#include "bindings/nats/namespace/namespace_client.h"

namespace busway::nats {

/// A snapshot of which events the consumers still need.
struct RetentionNeeds {
  /// No consumer group or other durable consumer has an unacknowledged event before this sequence.
  std::uint64_t first_unacknowledged;
  /// The group with the largest backlog, and its `owed_share`. Empty if there is no backlog.
  std::string slowest_group{};
  double slowest_share = 0;
  std::vector<jetstream::ConsumerInfo> consumers{};
};

/// Estimates the share of the stream's capacity, from 0 to 1, that the consumer's backlog takes.
double owed_share(const jetstream::StreamInfo& stream, const jetstream::ConsumerInfo& consumer);

/// Returns every consumer, and a placeholder for each consumer group whose consumer is missing.
/// Throws Error.
std::vector<jetstream::ConsumerInfo> all_consumers(NamespaceClient& client,
                                                   const jetstream::Api& api,
                                                   const jetstream::StreamInfo& stream);

/// `stream` must have been read before this call. Throws Error rather than return an incomplete
/// result.
RetentionNeeds read_retention_needs(NamespaceClient& client, const jetstream::Api& api,
                                    const jetstream::StreamInfo& stream);

/// Discards the history before `wanted` that is older than every backlog, and notifies each
/// subscriber without a group that loses events by it. Returns false if nothing was discarded.
/// Throws Error.
bool trim(NamespaceClient& client, const jetstream::Api& api, PeerDiscovery& peers,
          const jetstream::StreamInfo& stream, const RetentionNeeds& needs, std::uint64_t wanted);

/// The same for the newer history before `wanted`, on the channels where no group is owed it.
bool trim_by_channel(NamespaceClient& client, const jetstream::Api& api, PeerDiscovery& peers,
                     const jetstream::StreamInfo& stream, std::uint64_t wanted);

}  // namespace busway::nats
