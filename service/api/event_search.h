#pragma once

#include <optional>
#include <string>
#include <vector>

#include "service/api/call.h"
#include "service/log/event_log.h"

namespace busway::service {

/// How long one request searches a log. Its cursor then lets the next one go on.
inline constexpr std::chrono::seconds time_to_search{2};

/// Describes a range of events that were trimmed, as {"from_seq","to_seq"}.
json::object gap_json(std::uint64_t from, std::uint64_t end);

/// The conditions that a call's query puts on events, and that the caller may see them.
class EventFilter {
 public:
  /// Takes `type`, `subject` and `id`. Throws Error.
  explicit EventFilter(const Call& call);

  [[nodiscard]] bool passes(const Caller& caller, const Event& event) const;

  const std::vector<std::string> channels;
  const std::string subject;
  const std::string id;
};

/// Reads the part of a log from `from` up to, but not including, `end`.
class EventSearch {
 public:
  struct Found {
    std::vector<EntryPtr> entries;
    /// Set if events were trimmed before a forward read got to them.
    std::optional<json::object> gap;
  };

  EventSearch(std::shared_ptr<EventLog> event_log, EventFilter filter, std::uint64_t first,
              std::uint64_t after_last);

  /// Each reads only until the deadline, so it may find nothing although more is left. They move
  /// `from` and `end` past what they have read, and throw Error.
  Found read_forward(const Caller& caller, PageSize size, Deadline deadline);
  /// Returns the newest event first.
  Found read_backward(const Caller& caller, PageSize size, Deadline deadline);

  [[nodiscard]] bool has_more() const;
  [[nodiscard]] EventLog& event_log() const { return *event_log_; }

  std::uint64_t from;
  std::uint64_t end;

 private:
  Found find_by_id(const Caller& caller, std::size_t limit, Deadline deadline);

  std::shared_ptr<EventLog> event_log_;
  EventFilter filter_;
};

/// Where a forward read begins. Without a Seq, that is after the last event; at 0, with the first
/// that is kept. Throws Error for a Seq that lies beyond the next one.
std::uint64_t first_seq_to_read(EventLog& event_log, std::optional<std::uint64_t> asked);

}  // namespace busway::service
