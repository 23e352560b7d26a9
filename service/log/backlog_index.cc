#include "service/log/backlog_index.h"

namespace busway::service {

void BacklogIndex::update(EventLog& event_log, std::uint64_t from, const Sources& sources,
                          Deadline deadline) {
  const auto restart_at = [&](std::uint64_t seq) {
    *this = {};
    first_ = seq;
    sources_ = sources;
  };
  // The last condition keeps `kinds_` from growing without limit when each event has a channel of
  // its own.
  if (sources != sources_ || from < first_ || from >= first_ + events_.size() ||
      kinds_.size() > 2 * events_.size() + 1000)
    restart_at(from);
  events_.erase(events_.begin(), events_.begin() + static_cast<std::ptrdiff_t>(from - first_));
  first_ = from;
  for (Kind kind; Clock::now() < deadline;) {
    const EventLog::Page page = event_log.read(first_ + events_.size());
    if (page.from != first_ + events_.size()) restart_at(page.from);
    if (page.entries.empty()) return;
    for (const EntryPtr& entry : page.entries) {
      kind.first = entry->event().type();
      // All other sources share one placeholder. A subscription cannot name a source with a line
      // end.
      kind.second = sources.contains(entry->event().source()) ? entry->event().source() : "\n";
      const auto [known, is_new] = numbers_.try_emplace(kind, kinds_.size());
      if (is_new) kinds_.push_back(&known->first);
      events_.push_back(known->second);
    }
  }
}

BacklogIndex::Matches BacklogIndex::count(std::uint64_t from, std::uint64_t end,
                                          const Predicate& predicate) const {
  Matches matched;
  std::vector<std::optional<bool>> results(kinds_.size());
  const std::uint64_t indexed_end = std::min(end, first_ + events_.size());
  std::uint64_t seq = std::max(from, first_);
  for (; seq < indexed_end; ++seq) {
    const std::uint32_t number = events_[seq - first_];
    if (!results[number])
      results[number] = predicate(kinds_[number]->first, kinds_[number]->second);
    if (*results[number] && matched.count++ == 0) matched.first = seq;
  }
  if (seq >= end) return matched;
  return {matched.count + end - seq, matched.count == 0 ? seq : matched.first};
}

}  // namespace busway::service
