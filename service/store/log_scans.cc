#include "service/store/log_scans.h"

namespace busway::service {
namespace {

constexpr std::size_t min_page_for_scan = 256;
// Creating a consumer needs a consensus of the cluster. These constants limit how often that
// happens.
constexpr std::size_t max_scans = 4;
constexpr auto max_idle_time = 5s;
constexpr auto max_idle_time_when_full = 250ms;

}  // namespace

std::vector<EntryPtr> LogScans::read(std::uint64_t from, PageSize size) {
  MutexLock lock(mutex_);
  const auto now = Clock::now();
  cache_.remove_if([&](const auto& old) { return now - old->used_at > max_idle_time; });
  const auto found = std::ranges::find_if(
      cache_, [&](const auto& any) { return any->scan && any->scan->next_sequence() == from; });
  if (found == cache_.end() && (size.items < min_page_for_scan || !evict_if_full(now))) return {};
  const std::shared_ptr<CachedScan> cached =
      found == cache_.end() ? cache_.emplace_back(std::make_shared<CachedScan>()) : *found;
  std::unique_ptr<jetstream::Scan> scan = std::move(cached->scan);
  cached->used_at = now;
  lock.unlock();

  try {
    if (!scan)
      scan = std::make_unique<jetstream::Scan>(streams_.api().with_timeout_per_call(500ms), stream_,
                                               from);
  } catch (const Error&) {
    return {};
  }
  std::vector<EntryPtr> entries;
  for (const jetstream::Delivered& next : scan->read(size.items, size.bytes, 500ms)) {
    if (next.stamp.sequence != from + entries.size()) break;
    entries.push_back(
        streams_.read_entry(stream_, next.stamp.sequence, std::string(next.message.data())));
  }
  lock.lock();
  if (!entries.empty()) cached->scan = std::move(scan);
  return entries;
}

// A reader that has caught up abandons its scan without notice, so idle scans must be evicted.
bool LogScans::evict_if_full(Clock::time_point now) {
  if (cache_.size() < max_scans) return true;
  return cache_.remove_if([&](const auto& old) {
    return old->scan && now - old->used_at > max_idle_time_when_full;
  }) > 0;
}

}  // namespace busway::service
