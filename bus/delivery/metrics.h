#pragma once

#include <map>
#include <string>

#include <busway/subscription.h>

#include "bus/delivery/durations.h"

namespace busway {

/// What some members of one consumer group have done, and the state of that group.
struct GroupMetrics {
  SubscriberStats stats{};
  DurationCounts handler_time{};
  std::uint64_t members = 0;
  /// Whether `stats` has the group's backlog, oldest age and parked keys.
  bool has_backlog = false;

  /// Adds the counts of another member. Both report the same backlog, so it is taken only once.
  GroupMetrics& operator+=(const GroupMetrics& other);
};

struct BusMetrics {
  /// The subscribers that have no group share the empty name.
  std::map<std::string, GroupMetrics> groups;
  DurationCounts confirmed_publish_time{};
  DurationCounts async_publish_time{};
};

std::string to_prometheus_text(const BusMetrics& metrics);

}  // namespace busway
