#include "bindings/nats/publish/async_failures.h"

namespace busway::nats {

void AsyncFailures::add(const OutgoingFrameSet& group, std::size_t max_bytes) {
  Entry entry{.failures = {}, .owners = {}, .bytes = group.bytes()};
  group.collect_failures(group.async_runs(), entry.failures);
  for (const PublishFailure& failure : entry.failures) entry.events += failure.events.size();
  if (entry.events == 0) return;
  for (const OutgoingFrameSet::Run& run : group.async_runs()) entry.owners.insert(run.thread);
  // Some threads never flush. What has been told once need not be kept for them without end.
  std::size_t told_bytes = 0;
  for (const Entry& older : entries_) told_bytes += older.told ? older.bytes : 0;
  for (; told_bytes > max_bytes; entries_.pop_front()) told_bytes -= entries_.front().bytes;
  untold_bytes_ += entry.bytes;
  entries_.push_back(std::move(entry));
}

std::vector<PublishFailure> AsyncFailures::take() {
  std::vector<PublishFailure> taken;
  for (Entry& entry : entries_) {
    const bool is_own = entry.owners.erase(std::this_thread::get_id()) > 0;
    if (!std::exchange(entry.told, true) || is_own) {
      taken.insert(taken.end(), entry.failures.begin(), entry.failures.end());
    }
  }
  std::erase_if(entries_, [](const Entry& entry) { return entry.owners.empty(); });
  untold_bytes_ = 0;
  return taken;
}

std::uint64_t AsyncFailures::untold_events() const {
  std::uint64_t events = 0;
  for (const Entry& entry : entries_) events += entry.told ? 0 : entry.events;
  return events;
}

}  // namespace busway::nats
