#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "service/config/authorization.h"

// Which of a log's events are owed to a subscription.
namespace busway::service {

using Filter = Webhook::Filter;

inline const Filter& present_filter(const Webhook& webhook) { return *webhook.filters().rbegin(); }
/// The filter that was in force when the event was logged.
const Filter& filter_at(const Webhook& webhook, std::uint64_t seq);

/// An event that it takes may still be denied.
bool takes(const Tenant& tenant, const Webhook& webhook, const Filter& filter,
           const Passage& passage);

/// Part of the log that a subscription has yet to go through.
struct SequenceRange {
  static constexpr std::uint64_t endless = std::numeric_limits<std::uint64_t>::max();

  /// 0 for the log as it grows.
  std::uint32_t replay;
  std::uint64_t from;
  std::uint64_t end;
};

/// That of the log as it grows, and then the unfinished replays in order.
std::vector<SequenceRange> ranges_owed(const Webhook& webhook, const stored::Progress& progress);

}  // namespace busway::service
