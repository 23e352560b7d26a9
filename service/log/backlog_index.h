#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "service/log/event_log.h"

namespace busway::service {

/// Counts a log's events by channel and source. It reads each event once, however often it is
/// asked. One thread at a time may use it.
class BacklogIndex {
 public:
  using Predicate = std::function<bool(std::string_view type, std::string_view source)>;

  struct Matches {
    std::uint64_t count = 0;
    /// The lowest Seq that matched, or 0.
    std::uint64_t first = 0;
  };

  using Sources = std::set<std::string, std::less<>>;

  /// Indexes the log from the Seq `from`, until its end or the deadline. It distinguishes only the
  /// given sources. Throws Error.
  void update(EventLog& event_log, std::uint64_t from, const Sources& sources, Deadline deadline);
  /// Counts the matching events in [from, end). Events that are not indexed yet count as matching.
  [[nodiscard]] Matches count(std::uint64_t from, std::uint64_t end,
                              const Predicate& predicate) const;

 private:
  using Kind = std::pair<std::string, std::string>;

  Sources sources_;
  std::map<Kind, std::uint32_t> numbers_;
  std::vector<const Kind*> kinds_;
  /// The number of each event's kind, from Seq first_ on.
  std::deque<std::uint32_t> events_;
  std::uint64_t first_ = 0;
};

}  // namespace busway::service
