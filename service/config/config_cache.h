#pragma once

#include <exception>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "service/config/config_snapshot.h"

namespace busway::service {

/// This node's copy of the stored configuration. Changes are made through it too. Thread-safe.
/// Calls that reach the store throw Error.
///
/// On a shared store, the copy is trusted only briefly after it was read. A change that takes
/// rights away waits for that long, so that it is in force on every node when its call returns.
class ConfigCache {
 public:
  /// How often the job supervisor calls `refresh`.
  static constexpr auto poll_interval = 200ms;

  /// Reads the configuration. Throws Error if no master key decrypts one of the stored secrets.
  ConfigCache(Store& store, const SecretCipher& cipher, ClockFunction clock = Clock::now);

  /// Returns null if the copy is too old to act on. It never waits for the store.
  [[nodiscard]] ConfigSnapshotPtr trusted() const;
  /// Returns the copy, however old it is. It never waits for the store.
  [[nodiscard]] ConfigSnapshotPtr last_read() const;
  /// Returns a trusted snapshot, and reads the store if that is needed.
  ConfigSnapshotPtr current();
  /// Returns a snapshot with every change that was stored before the call.
  ConfigSnapshotPtr refresh();
  /// Makes the next refresh read every record again.
  void invalidate();
  [[nodiscard]] bool is_reachable() const;

  /// Replaces the value with what `change` returns for it, and refreshes. An empty value stands for
  /// no record. After a concurrent write, `change` is called again. If it throws, nothing is
  /// written.
  void update(const std::string& key, const std::function<std::string(const std::string&)>& change);
  void erase(const std::string& key) {
    update(key, [](const std::string&) { return ""; });
  }
  template <class Message>
  void put(const std::string& key, const Message& message) {
    update(key, [&](const std::string&) { return encode_record(message); });
  }
  /// Waits until no node can still act on a snapshot from before the call.
  void wait_for_other_nodes() const;

  /// For how long each node's heartbeat had stayed the same at the last refresh.
  [[nodiscard]] std::map<std::string, Clock::duration> heartbeat_ages() const;
  /// Removes the tombstones of erased records once every node has had time to see them.
  void purge_old_tombstones();

 private:
  struct Tombstone {
    Record record;
    Clock::time_point at;
  };

  void read_changes() REQUIRES(refresh_mutex_);

  Store& store_;
  const SecretCipher& cipher_;
  const ClockFunction clock_;

  /// Held while the store is read. When both are held, this is taken before mutex_.
  Mutex refresh_mutex_;
  std::uint64_t revision_ GUARDED_BY(refresh_mutex_) = 0;
  std::exception_ptr failure_ GUARDED_BY(refresh_mutex_);
  Clock::time_point failed_at_ GUARDED_BY(refresh_mutex_);

  mutable Mutex mutex_;
  ConfigSnapshotPtr snapshot_ GUARDED_BY(mutex_) = std::make_shared<ConfigSnapshot>();
  std::optional<Clock::time_point> read_at_ GUARDED_BY(mutex_);
  std::map<std::string, Clock::time_point> heartbeats_ GUARDED_BY(mutex_);
  std::vector<Tombstone> tombstones_ GUARDED_BY(mutex_);
};

/// Changes a subscription's record. Throws `not_found` if there is no such subscription.
void change_subscription(ConfigCache& config, const Tenant& tenant, const std::string& id,
                         const std::function<void(Webhook&)>& change);

}  // namespace busway::service
