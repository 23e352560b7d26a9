#include "service/config/config_cache.h"

#include <thread>

namespace busway::service {
namespace {

constexpr auto trust = 600ms;
constexpr auto longest_unreachable = 2s;
constexpr auto erasure_lifetime = 60min;
constexpr std::string_view node_prefix = "node.";

}  // namespace

ConfigSnapshotPtr ConfigCache::trusted() const {
  const std::scoped_lock lock(mutex_);
  const bool is_recent = read_at_ && (!store_.is_shared() || Clock::now() - *read_at_ < trust);
  return is_recent ? view_ : nullptr;
}

ConfigSnapshotPtr ConfigCache::current() {
  if (ConfigSnapshotPtr view = trusted()) return view;
  return refresh();
}

bool ConfigCache::is_reachable() const {
  const std::scoped_lock lock(mutex_);
  return read_at_ && Clock::now() - *read_at_ < longest_unreachable;
}

// Callers that wait together share one reading, or its failure.
ConfigSnapshotPtr ConfigCache::refresh() {
  const auto called_at = Clock::now();
  const std::scoped_lock turn(refresh_mutex_);
  if (failed_at_ > called_at) std::rethrow_exception(failure_);
  try {
    if (read_at_ < called_at) read_changes();
  } catch (const Error&) {
    failure_ = std::current_exception();
    failed_at_ = Clock::now();
    if (const std::scoped_lock lock(mutex_); !store_.is_shared()) read_at_.reset();
    throw;
  }
  return view_;
}

void ConfigCache::read_changes() {
  const auto began = Clock::now();
  std::unique_lock lock(mutex_);
  const bool reloads = !read_at_ || began - *read_at_ > erasure_lifetime / 2;
  lock.unlock();
  std::vector<Record> records = store_.config().changed_since(reloads ? 0 : revision_, "");
  std::vector<Record> changes;
  std::ranges::copy_if(records, std::back_inserter(changes),
                       [](const Record& record) { return !record.key.starts_with(node_prefix); });
  const ConfigSnapshotPtr base = reloads ? std::make_shared<ConfigSnapshot>() : view_;
  ConfigSnapshotPtr view =
      changes.empty() ? base : std::make_shared<ConfigSnapshot>(base->with(changes, cipher_));

  lock.lock();
  const auto now = Clock::now();
  if (reloads) {
    revision_ = 0;
    heartbeats_.clear();
    erasures_.clear();
  } else if (now - *read_at_ > longest_unreachable) {
    // The others may have been just as unable to reach the store.
    for (auto& [node, seen_at] : heartbeats_) seen_at = now;
  }
  for (Record& record : records) {
    revision_ = record.revision;
    if (record.key.starts_with(node_prefix)) {
      const std::string node = record.key.substr(node_prefix.size());
      heartbeats_[node] = now;
      if (record.value.empty()) heartbeats_.erase(node);
    }
    if (record.value.empty()) erasures_.push_back({std::move(record), now});
  }
  view_.swap(view);
  read_at_ = began;
}

void ConfigCache::rewrite(const std::string& key,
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

void ConfigCache::start_over() {
  const std::scoped_lock lock(refresh_mutex_, mutex_);
  read_at_.reset();
}

void ConfigCache::wait_for_other_nodes() const {
  if (store_.is_shared()) std::this_thread::sleep_for(trust + 20ms);
}

std::map<std::string, Clock::duration> ConfigCache::silences() const {
  const std::scoped_lock lock(mutex_);
  std::map<std::string, Clock::duration> silences;
  for (const auto& [node, seen_at] : heartbeats_)
    silences[node] = read_at_.value_or(seen_at) - seen_at;
  return silences;
}

void ConfigCache::tidy() {
  std::unique_lock lock(mutex_);
  const auto recent = std::ranges::find_if(erasures_, [](const Sighting& erasure) {
    return Clock::now() - erasure.at < erasure_lifetime;
  });
  const std::vector<Sighting> old(erasures_.begin(), recent);
  erasures_.erase(erasures_.begin(), recent);
  lock.unlock();
  for (const Sighting& erasure : old) store_.config().purge(erasure.record);
}

}  // namespace busway::service
