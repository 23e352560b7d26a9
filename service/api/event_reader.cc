#include "service/api/event_reader.h"

#include "base/pattern.h"

namespace busway::service {

json::object gap_json(std::uint64_t from, std::uint64_t end) {
  return {{"from_seq", from}, {"to_seq", end - 1}};
}

EventReader::EventReader(const Call& call, TenantLogs& logs, std::optional<std::uint64_t> from)
    : event_log_(logs.of(call.tenant())), patterns_(call.all("type")) {
  std::ranges::for_each(patterns_, check_pattern);
  const LogStats log = event_log_->refresh();
  next_ = from == 0 ? log.first : from.value_or(log.last + 1);
  // Waiting for the log to get there would skip every event that is logged until then.
  if (next_ > log.last + 1) {
    fail(ErrorCode::conflict,
         "the log ends at Seq {}, so it cannot be read from Seq {}; it may have been restored from "
         "a backup. Read again from an earlier Seq, or from 0 for all that is kept",
         log.last, next_);
  }
}

EventReader::Found EventReader::read(const Caller& caller, PageSize size, Deadline deadline) {
  Found found;
  std::size_t bytes = 0;
  const auto is_full = [&] { return found.entries.size() >= size.items || bytes >= size.bytes; };
  for (std::size_t count = size.items; !is_full() && has_more() && Clock::now() < deadline;
       count = std::min<std::size_t>(2 * count, 1000)) {
    const EventLog::Page page = event_log_->read(next_, {count, size.bytes});
    if (page.from > next_) {
      // A gap comes before the events that it is reported with.
      if (found.gap || !found.entries.empty()) break;
      found.gap = gap_json(next_, page.from);
      next_ = page.from;
    }
    for (const EntryPtr& entry : page.entries) {
      if (is_full()) break;
      ++next_;
      const Event& event = entry->event();
      if ((patterns_.empty() || matches_any(patterns_, event.type())) &&
          check_access(*caller.tenant, caller.role, {event.type(), event.source()}) ==
              AccessDecision::allowed) {
        bytes += entry->bytes().size();
        found.entries.push_back(entry);
      }
    }
  }
  return found;
}

}  // namespace busway::service
