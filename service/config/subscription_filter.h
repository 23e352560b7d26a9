#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "service/config/authorization.h"

// Decides which of a log's events a subscription gets.
namespace busway::service {

using Filter = Webhook::Filter;

inline const Filter& current_filter(const Webhook& webhook) { return *webhook.filters().rbegin(); }
/// The filter that was in force when the event was logged.
const Filter& filter_at(const Webhook& webhook, std::uint64_t seq);

/// An event that matches may still be denied by the subscription's role or by a policy.
bool matches_filter(const Tenant& tenant, const Webhook& webhook, const Filter& filter,
                    const EventAttributes& attributes);

/// Whether the event matches, and neither the subscription's role nor a policy denies it.
bool would_receive(const Tenant& tenant, const Webhook& webhook, const Filter& filter,
                   const EventAttributes& attributes);

/// Part of the log that a subscription has yet to go through.
struct SequenceRange {
  static constexpr std::uint64_t endless = std::numeric_limits<std::uint64_t>::max();

  /// The number of the replay, or 0 for the live log.
  std::uint32_t replay;
  std::uint64_t from;
  std::uint64_t end;
};

/// The filter that applies to an event in the range. A replay uses the current one.
inline const Filter& filter_in(const Webhook& webhook, const SequenceRange& range,
                               std::uint64_t seq) {
  return range.replay == 0 ? filter_at(webhook, seq) : current_filter(webhook);
}

/// The range of the live log comes first, and then the unfinished replays in order.
std::vector<SequenceRange> backlog_ranges(const Webhook& webhook, const stored::Progress& progress);
/// The lowest Seq in those ranges.
std::uint64_t backlog_start(const Webhook& webhook, const stored::Progress& progress);

}  // namespace busway::service
