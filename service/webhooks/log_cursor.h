#pragma once

#include <cstdint>
#include <deque>
#include <set>

#include "service/config/subscription_filter.h"

namespace busway::service {

/// A delivery worker's position in the live log or in a replay.
struct LogCursor {
  /// What is still to be read.
  SequenceRange range{};
  /// The Seqs that were read, and are neither delivered nor stored as delivery records yet.
  std::set<std::uint64_t> unsettled{};
  /// What an earlier worker had settled beyond the position that it saved, in order.
  std::deque<SequenceRange> settled_earlier{};
  std::size_t recently_skipped = 0;

  [[nodiscard]] std::uint64_t settled_before() const {
    return unsettled.empty() ? range.from : *unsettled.begin();
  }
  [[nodiscard]] bool is_finished() const { return unsettled.empty() && range.from >= range.end; }
  /// The argument must not decrease from call to call.
  bool was_settled_earlier(std::uint64_t seq);

  /// With these, one slow delivery does not make the next worker repeat all that came after it.
  void save_settled_ranges(stored::Progress& progress) const;
  void load_settled_ranges(const stored::Progress& progress);
};

}  // namespace busway::service
