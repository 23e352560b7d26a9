#include "service/store/log_scans.h"

namespace busway::service {
namespace {

constexpr std::size_t worthwhile_page = 256;
// Making a consumer takes a whole cluster's agreement. These bound how often that happens.
constexpr std::size_t most_scans = 4;
constexpr auto time_kept = 5s;
constexpr auto time_kept_from_others = 250ms;

}  // namespace

std::vector<EntryPtr> LogScans::read(std::uint64_t from, PageSize size) {
  std::unique_lock lock(mutex_);
  const auto now = Clock::now();
  kept_.remove_if([&](const auto& old) { return now - old->used_at > time_kept; });
  const auto found = std::ranges::find_if(
      kept_, [&](const auto& any) { return any->scan && any->scan->position() == from; });
  if (found == kept_.end() && (size.items < worthwhile_page || !make_room(now))) return {};
  const std::shared_ptr<Kept> kept =
      found == kept_.end() ? kept_.emplace_back(std::make_shared<Kept>()) : *found;
  std::unique_ptr<jetstream::Scan> scan = std::move(kept->scan);
  kept->used_at = now;
  lock.unlock();

  try {
    if (!scan)
      scan = std::make_unique<jetstream::Scan>(streams_.api().with_timeout_per_call(500ms), stream_,
                                               from);
  } catch (const Error&) {
    return {};
  }
  std::vector<EntryPtr> entries;
  for (const jetstream::Message& message : scan->read(size.items, size.bytes))
    entries.push_back(std::make_shared<Entry>(from + entries.size(), std::string(message.data())));
  lock.lock();
  if (!entries.empty()) kept->scan = std::move(scan);
  return entries;
}

// A reader that has caught up leaves its scan behind, and never says so.
bool LogScans::make_room(Clock::time_point now) {
  if (kept_.size() < most_scans) return true;
  return kept_.remove_if([&](const auto& old) {
    return old->scan && now - old->used_at > time_kept_from_others;
  }) > 0;
}

}  // namespace busway::service
