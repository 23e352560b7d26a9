#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "bindings/nats/groups/peer_discovery.h"
#include "bindings/nats/namespace/namespace_client.h"

namespace busway::nats {

/// A snapshot of which events the consumers still need.
struct RetentionNeeds {
  /// No consumer group or other durable consumer has an unacknowledged event before this sequence.
  std::uint64_t first_unacknowledged;
  /// The group that has yet to acknowledge that event. Empty if there is no backlog.
  std::string slowest_group;
  /// The consumers of subscribers without a group, which do not hold back trimming.
  std::vector<jetstream::ConsumerInfo> ungrouped;
};

/// Estimates the share of the stream's capacity, from 0 to 1, that the events from this sequence on
/// take.
double owed_share(const jetstream::StreamInfo& stream, std::uint64_t first_unacknowledged);

/// Returns every consumer, and a placeholder for each consumer group whose consumer is missing.
/// Throws Error.
std::vector<jetstream::ConsumerInfo> all_consumers(NamespaceClient& client,
                                                   const jetstream::Api& api,
                                                   const jetstream::StreamInfo& stream);

/// `stream` must have been read before this call. Throws Error rather than return an incomplete
/// result.
RetentionNeeds read_retention_needs(NamespaceClient& client, const jetstream::Api& api,
                                    const jetstream::StreamInfo& stream);

/// Discards the history before `wanted` that is in no group's backlog, and notifies each subscriber
/// without a group that loses events by it. Returns false if nothing was discarded. Throws Error.
bool trim(NamespaceClient& client, const jetstream::Api& api, PeerDiscovery& peers,
          const jetstream::StreamInfo& stream, const RetentionNeeds& needs, std::uint64_t wanted);

}  // namespace busway::nats
