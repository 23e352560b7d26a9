#include "service/config/config_cache.h"

#include <thread>

namespace busway::service {
namespace {

constexpr auto longest_trusted_age = 600ms;
constexpr auto longest_unreachable = 2s;
constexpr auto tombstone_lifetime = 60min;
constexpr std::string_view node_prefix = "node.";

}  // namespace

ConfigCache::ConfigCache(Store& store, const SecretCipher& cipher, ClockFunction clock)
    : store_(store), cipher_(cipher), clock_(std::move(clock)) {
  const ConfigSnapshotPtr snapshot = refresh();
  for (const Tenant* tenant : snapshot->tenants()) {
    for (const auto& [id, secrets] : tenant->secrets) {
      if (secrets->signing) continue;
      refuse(
          "no master key opens the stored secret of the subscription {}; add the key that sealed "
          "it to BUSWAY_MASTER_KEY, which has {}",
          id, cipher.key_count());
    }
  }
}

ConfigSnapshotPtr ConfigCache::trusted() const {
  const MutexLock lock(mutex_);
  const bool is_recent =
      read_at_ && (!store_.is_shared() || clock_() - *read_at_ < longest_trusted_age);
  return is_recent ? snapshot_ : nullptr;
}

ConfigSnapshotPtr ConfigCache::last_read() const {
  const MutexLock lock(mutex_);
  return snapshot_;
}

ConfigSnapshotPtr ConfigCache::current() {
  if (ConfigSnapshotPtr snapshot = trusted()) return snapshot;
  return refresh();
}

bool ConfigCache::is_reachable() const {
  const MutexLock lock(mutex_);
  return read_at_ && clock_() - *read_at_ < longest_unreachable;
}

// Concurrent callers share one read of the store, or its failure.
ConfigSnapshotPtr ConfigCache::refresh() {
  const auto called_at = clock_();
  const MutexLock refreshing(refresh_mutex_);
  if (failed_at_ > called_at) std::rethrow_exception(failure_);
  try {
    if (const MutexLock lock(mutex_); read_at_ >= called_at) return snapshot_;
    read_changes();
  } catch (const Error&) {
    failure_ = std::current_exception();
    failed_at_ = clock_();
    if (const MutexLock lock(mutex_); !store_.is_shared()) read_at_.reset();
    throw;
  }
  const MutexLock lock(mutex_);
  return snapshot_;
}

void ConfigCache::read_changes() {
  const auto began = clock_();
  MutexLock lock(mutex_);
  const bool reloads = !read_at_ || began - *read_at_ > tombstone_lifetime / 2;
  const ConfigSnapshotPtr base = reloads ? std::make_shared<ConfigSnapshot>() : snapshot_;
  lock.unlock();
  std::vector<Record> records = store_.config().changed_since(reloads ? 0 : revision_, "");
  std::vector<Record> changes;
  std::ranges::copy_if(records, std::back_inserter(changes),
                       [](const Record& record) { return !record.key.starts_with(node_prefix); });

  ConfigSnapshotPtr snapshot =
      changes.empty() ? base : std::make_shared<ConfigSnapshot>(base->with(changes, cipher_));

  lock.lock();
  const auto now = clock_();
  if (reloads) {
    revision_ = 0;
    heartbeats_.clear();
    tombstones_.clear();
  } else if (now - *read_at_ > longest_unreachable) {
    // The other nodes may have been unable to reach the store too, so their heartbeats get a fresh
    // start.
    for (auto& [node, seen_at] : heartbeats_) seen_at = now;
  }
  for (Record& record : records) {
    revision_ = record.revision;
    if (record.key.starts_with(node_prefix)) {
      const std::string node = record.key.substr(node_prefix.size());
      heartbeats_[node] = now;
      if (record.value.empty()) heartbeats_.erase(node);
    }
    if (record.value.empty()) tombstones_.push_back({std::move(record), now});
  }
  snapshot_.swap(snapshot);
  read_at_ = began;
}

void ConfigCache::update(const std::string& key,
                         const std::function<std::string(const std::string&)>& change) {
  for (const CallContext context{deadline_after(10s)};;) {
    Record record = store_.config().get(key);
    std::string value = change(record.value);
    if (value == record.value) break;
    record.value = std::move(value);
    if (store_.config().compare_and_set(record)) break;
    if (!context.pause(1ms))
      fail(ErrorCode::unavailable, "too many are changing the same thing at once");
  }
  refresh();
}

void ConfigCache::invalidate() {
  const MutexLock refreshing(refresh_mutex_);
  const MutexLock lock(mutex_);
  read_at_.reset();
}

void ConfigCache::wait_for_other_nodes() const {
  if (store_.is_shared()) std::this_thread::sleep_for(longest_trusted_age + 20ms);
}

std::map<std::string, Clock::duration> ConfigCache::heartbeat_ages() const {
  const MutexLock lock(mutex_);
  std::map<std::string, Clock::duration> heartbeat_ages;
  for (const auto& [node, seen_at] : heartbeats_)
    heartbeat_ages[node] = read_at_.value_or(seen_at) - seen_at;
  return heartbeat_ages;
}

void ConfigCache::purge_old_tombstones() {
  MutexLock lock(mutex_);
  const auto recent = std::ranges::find_if(tombstones_, [&](const Tombstone& tombstone) {
    return clock_() - tombstone.at < tombstone_lifetime;
  });
  const std::vector<Tombstone> old(tombstones_.begin(), recent);
  tombstones_.erase(tombstones_.begin(), recent);
  lock.unlock();
  for (const Tombstone& tombstone : old) store_.config().purge(tombstone.record);
}

void change_subscription(ConfigCache& config, const Tenant& tenant, const std::string& id,
                         const std::function<void(Webhook&)>& change) {
  config.update(tenant.key_of("subscription", id), [&](const std::string& present) {
    if (present.empty()) fail(ErrorCode::not_found, "there is no subscription {}", id);
    auto webhook = decode<Webhook>(present);
    change(webhook);
    return encode_record(std::move(webhook));
  });
}

}  // namespace busway::service
