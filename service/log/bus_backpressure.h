#pragma once

#include <atomic>
#include <map>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include <busway/admin.h>

#include "service/config/config_cache.h"

namespace busway::service {

/// Knows which events a full bus cannot take, so that the intake can refuse those and no others.
/// Each node watches the bus's stream or journal. For a bus with neither, the relay reports what is
/// blocked. Thread-safe.
class BusBackpressure {
 public:
  /// The bus counts as blocked once it has been full for this long, without any progress.
  static constexpr auto patience = 3s;

  /// `admin` is null for a bus that stores nothing.
  BusBackpressure(Admin* admin, ConfigCache& config, const Logger& logger);

  /// Throws a Refusal if the event would be owed to a subscriber that is blocking the bus.
  void refuse_if_blocked(const Event& event) const;

  /// A token that ends a publish which would wait for a blocked bus. Without `admin` it has always
  /// fired, since a full queue concerns only some events, and trying again costs little.
  [[nodiscard]] std::stop_token stop_when_blocked() const;
  /// Whether the stream is blocked, so that no event at all can be published.
  [[nodiscard]] bool is_stream_blocked() const;
  /// Whether the stream is blocked and no consumer group would be owed the event.
  [[nodiscard]] bool is_expendable(const Event& event) const;
  /// Reports an event that has waited for longer than `patience`. The report lapses unless it is
  /// repeated.
  void note_blocked(const Event& event);

 private:
  void watch_stream(const std::stop_token& stop);
  /// No groups means that the stream is not blocked.
  void set_groups(std::vector<NameStatus> groups);

  Admin* const admin_;
  ConfigCache& config_;
  const Logger& logger_;

  /// Lets the intake skip the lock while nothing is blocked.
  std::atomic<bool> may_be_blocked_ = false;
  mutable Mutex mutex_;
  std::stop_source blocked_ GUARDED_BY(mutex_);
  /// The consumer groups while the stream is blocked, with the largest share of the stream first.
  std::vector<NameStatus> groups_ GUARDED_BY(mutex_);
  /// When the report lapses, by tenant and channel.
  std::map<std::pair<std::string, std::string>, Deadline> blocked_channels_ GUARDED_BY(mutex_);
  std::jthread thread_;
};

}  // namespace busway::service
