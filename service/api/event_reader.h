#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "service/api/call.h"
#include "service/log/tenant_logs.h"

namespace busway::service {

/// Describes a range of events that were trimmed, as {"from_seq","to_seq"}.
json::object gap_json(std::uint64_t from, std::uint64_t end);

/// Reads a tenant's log for a caller, who sees only what the role and the policies allow.
class EventReader {
 public:
  struct Found {
    std::vector<EntryPtr> entries;
    /// Set if events were trimmed before the reader got to them.
    std::optional<json::object> gap;
  };

  /// Takes the channels from the call's `type`. Without a Seq, it starts after the last event; at
  /// 0, with the first that is kept. Throws Error, also for a Seq that lies beyond the next one.
  EventReader(const Call& call, TenantLogs& logs, std::optional<std::uint64_t> from);

  /// It reads only until the deadline, so it may find nothing although the log has more.
  Found read(const Caller& caller, PageSize size, Deadline deadline);

  [[nodiscard]] std::uint64_t next() const { return next_; }
  [[nodiscard]] bool has_more() const { return next_ <= event_log_->stats().last; }
  [[nodiscard]] EventLog& event_log() const { return *event_log_; }

 private:
  std::shared_ptr<EventLog> event_log_;
  std::vector<std::string> patterns_;
  std::uint64_t next_;
};

}  // namespace busway::service
