#include "bus/delivery/async_failures.h"

namespace busway {

void AsyncFailures::add(std::vector<PublishFailure> failures, std::set<std::thread::id> owners,
                        std::size_t max_bytes) {
  Entry entry{std::move(failures), std::move(owners)};
  for (const PublishFailure& failure : entry.failures) {
    entry.events += failure.events.size();
    for (const Event& event : failure.events) entry.bytes += event.protobuf().size();
  }
  if (entry.events == 0) return;
  // Some threads never flush.
  std::size_t reported_bytes = 0;
  for (const Entry& older : entries_) reported_bytes += older.reported ? older.bytes : 0;
  for (; reported_bytes > max_bytes; entries_.pop_front()) reported_bytes -= entries_.front().bytes;
  unreported_bytes_ += entry.bytes;
  entries_.push_back(std::move(entry));
}

std::vector<PublishFailure> AsyncFailures::take() {
  std::vector<PublishFailure> taken;
  for (Entry& entry : entries_) {
    const bool is_own = entry.owners.erase(std::this_thread::get_id()) > 0;
    if (!std::exchange(entry.reported, true) || is_own) {
      taken.insert(taken.end(), entry.failures.begin(), entry.failures.end());
    }
  }
  std::erase_if(entries_, [](const Entry& entry) { return entry.owners.empty(); });
  unreported_bytes_ = 0;
  return taken;
}

std::uint64_t AsyncFailures::unreported_events() const {
  std::uint64_t events = 0;
  for (const Entry& entry : entries_) events += entry.reported ? 0 : entry.events;
  return events;
}

}  // namespace busway
