#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>

#include "bindings/nats/namespace/namespace_client.h"
#include "bindings/nats/namespace/records.pb.h"

namespace busway::nats {

struct Backlog {
  std::uint64_t events = 0;
  /// Unset when there are none.
  Time oldest{};
};

struct BacklogQuery {
  /// Null for a consumer that is not one of ours.
  const records::ConsumerGroup* group = nullptr;
  /// What this group is owed does not count. Since one channel may be anywhere in a backlog, every
  /// message is then read.
  std::optional<records::ConsumerGroup> still_owed{};
  std::uint64_t through = std::numeric_limits<std::uint64_t>::max();
  /// Events settled in frames that the caller has in hand, by sequence.
  std::map<std::uint64_t, std::size_t> settled{};
};

/// Counts the events that a consumer is owed. The server counts only messages, so this reads their
/// headers: exactly up to 20,000 messages, and by their average past that. Throws Error.
Backlog measure_backlog(NamespaceClient& client, const jetstream::Api& api,
                        const jetstream::ConsumerInfo& consumer, const BacklogQuery& query);

}  // namespace busway::nats
