#pragma once

#include <exception>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "service/config/config_snapshot.h"

namespace busway::service {

/// This node's copy of the stored configuration, and the way to change that. Thread-safe. Calls
/// that reach the store throw Error.
///
/// A copy is trusted only briefly after it was read. A change that takes rights away waits that
/// time out, so that it holds on every node when its call returns.
class ConfigCache {
 public:
  /// How often someone should call `refresh`.
  static constexpr auto poll_interval = 200ms;

  ConfigCache(Store& store, const SecretCipher& cipher) : store_(store), cipher_(cipher) {}

  /// Null when the copy is too old to act on. It never blocks.
  [[nodiscard]] ConfigSnapshotPtr trusted() const;
  /// The same, refreshed if need be.
  ConfigSnapshotPtr current();
  /// Has every change that was stored before the call.
  ConfigSnapshotPtr refresh();
  /// Has the next refresh read everything again.
  void start_over();
  [[nodiscard]] bool is_reachable() const;

  /// Stores what `change` makes of the value, where empty is none, and refreshes. It calls `change`
  /// again after losing a race. An Error from it changes nothing.
  void rewrite(const std::string& key,
               const std::function<std::string(const std::string&)>& change);
  void erase(const std::string& key) {
    rewrite(key, [](const std::string&) { return ""; });
  }
  template <class Message>
  void put(const std::string& key, const Message& message) {
    rewrite(key, [&](const std::string&) { return encode(message); });
  }
  /// Returns when no node acts on a copy from before the call.
  void wait_for_other_nodes() const;

  /// For how long each node's heartbeat has been seen not to change.
  [[nodiscard]] std::map<std::string, Clock::duration> silences() const;
  /// Forgets erasures that every node has had time to see.
  void tidy();

 private:
  struct Sighting {
    Record record;
    Clock::time_point at;
  };

  void read_changes();

  Store& store_;
  const SecretCipher& cipher_;

  std::mutex refresh_mutex_;
  std::exception_ptr failure_;
  Clock::time_point failed_at_;

  mutable std::mutex mutex_;
  ConfigSnapshotPtr view_ = std::make_shared<ConfigSnapshot>();
  std::uint64_t revision_ = 0;
  std::optional<Clock::time_point> read_at_;
  std::map<std::string, Clock::time_point> heartbeats_;
  std::vector<Sighting> erasures_;
};

}  // namespace busway::service
