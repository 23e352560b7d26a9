#include "service/api/event_search.h"

#include <deque>
#include <ranges>

#include "base/pattern.h"

namespace busway::service {

json::object gap_json(std::uint64_t from, std::uint64_t end) {
  return {{"from_seq", from}, {"to_seq", end - 1}};
}

std::uint64_t first_seq_to_read(EventLog& event_log, std::optional<std::uint64_t> asked) {
  const LogStats log = event_log.refresh();
  const std::uint64_t first = asked == 0 ? log.first : asked.value_or(log.last + 1);
  // Waiting for the log to get there would skip every event that is logged until then.
  if (first > log.last + 1) {
    fail(ErrorCode::conflict,
         "the log ends at Seq {}, so it cannot be read from Seq {}; it may have been restored from "
         "a backup. Read again from an earlier Seq, or from 0 for all that is kept",
         log.last, first);
  }
  return first;
}

EventFilter::EventFilter(const Call& call)
    : channels(call.all("type")), subject(call.text("subject")), id(call.text("id")) {
  std::ranges::for_each(channels, check_pattern);
}

bool EventFilter::passes(const Caller& caller, const Event& event) const {
  return (channels.empty() || matches_any(channels, event.type())) &&
         (subject.empty() || subject == event.subject()) && (id.empty() || id == event.id()) &&
         check_access(*caller.tenant, caller.role, {event.type(), event.source()}) ==
             AccessDecision::allowed;
}

EventSearch::EventSearch(std::shared_ptr<EventLog> event_log, EventFilter filter,
                         std::uint64_t first, std::uint64_t after_last)
    : from(first), end(after_last), event_log_(std::move(event_log)), filter_(std::move(filter)) {}

bool EventSearch::has_more() const { return from < std::min(end, event_log_->stats().last + 1); }

EventSearch::Found EventSearch::find_by_id(const Caller& caller, std::size_t limit,
                                           Deadline deadline) {
  Found found;
  const std::uint64_t known_end = std::min(end, event_log_->stats().last + 1);
  if (from >= known_end) return found;
  const IdSearch search = event_log_->store().find(filter_.id, from, deadline);
  from = search.next == 0 ? known_end : std::min(search.next, known_end);
  for (const EntryPtr& entry : search.entries) {
    if (entry->seq >= from || !filter_.passes(caller, entry->event())) continue;
    if (found.entries.size() == limit) {
      from = entry->seq;
      break;
    }
    found.entries.push_back(entry);
  }
  return found;
}

EventSearch::Found EventSearch::read_forward(const Caller& caller, PageSize size,
                                             Deadline deadline) {
  if (!filter_.id.empty()) return find_by_id(caller, size.items, deadline);
  Found found;
  std::size_t bytes = 0;
  const auto is_full = [&] { return found.entries.size() >= size.items || bytes >= size.bytes; };
  for (std::size_t count = size.items; !is_full() && has_more() && Clock::now() < deadline;
       count = std::min<std::size_t>(2 * count, 1000)) {
    const EventLog::Page page = event_log_->read(from, {count, size.bytes});
    if (page.from > from) {
      // A gap comes before the events that it is reported with.
      if (found.gap || !found.entries.empty()) break;
      found.gap = gap_json(from, page.from);
      from = page.from;
    }
    for (const EntryPtr& entry : page.entries) {
      if (is_full() || from >= end) break;
      ++from;
      if (!filter_.passes(caller, entry->event())) continue;
      bytes += entry->bytes().size();
      found.entries.push_back(entry);
    }
  }
  return found;
}

// A store reads forward, so this reads ever longer ranges, each of which ends where the last began.
EventSearch::Found EventSearch::read_backward(const Caller& caller, PageSize size,
                                              Deadline deadline) {
  constexpr std::uint64_t most_bytes_per_range = 32 * mebibyte;
  const LogStats log = event_log_->stats();
  end = std::min(end, log.last + 1);
  const std::uint64_t longest = std::max<std::uint64_t>(
      most_bytes_per_range * (log.last + 1 - log.first) / (log.bytes + 1), 1);
  Found found;
  std::size_t bytes = 0;
  const auto is_full = [&] { return found.entries.size() >= size.items || bytes >= size.bytes; };
  for (std::uint64_t length = std::min<std::uint64_t>(size.items, longest);
       !is_full() && Clock::now() < deadline; length = std::min(4 * length, longest)) {
    from = std::max(from, event_log_->stats().first);
    if (from >= end) break;
    const std::uint64_t start = end - std::min(length, end - from);
    // Only the newest matches of the range can be on this page.
    std::deque<EntryPtr> matches;
    std::size_t match_bytes = 0;
    std::uint64_t complete_from = start;
    for (EventSearch range(event_log_, filter_, start, end); range.has_more();) {
      for (const EntryPtr& entry : range.read_forward(caller, {}, no_deadline).entries) {
        match_bytes += matches.emplace_back(entry)->bytes().size();
        while (found.entries.size() + matches.size() > size.items ||
               bytes + match_bytes - matches.front()->bytes().size() >= size.bytes) {
          match_bytes -= matches.front()->bytes().size();
          complete_from = matches.front()->seq + 1;
          matches.pop_front();
        }
      }
    }
    found.entries.append_range(std::views::reverse(matches));
    bytes += match_bytes;
    end = complete_from;
  }
  return found;
}

}  // namespace busway::service
