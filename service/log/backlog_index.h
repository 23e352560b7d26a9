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

/// Counts a log's events by channel and source. It reads each once, however many ask and however
/// often. One thread at a time may use it.
class BacklogIndex {
 public:
  using Filter = std::function<bool(std::string_view type, std::string_view source)>;

  struct Tally {
    std::uint64_t count = 0;
    /// The lowest Seq among them, or 0.
    std::uint64_t first = 0;
  };

  using Sources = std::set<std::string, std::less<>>;

  /// Gets ready for questions from `from` on, as far as the time allows. It tells apart only the
  /// given sources. Throws Error.
  void survey(EventLog& event_log, std::uint64_t from, const Sources& sources, Deadline deadline);
  /// From `from` to before `end`. What the survey has not reached counts as taken.
  [[nodiscard]] Tally count(std::uint64_t from, std::uint64_t end, const Filter& takes) const;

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
