#include "service/webhooks/log_cursor.h"

namespace busway::service {
namespace {

// Later ranges are left out, so their events are delivered again.
constexpr int most_saved_ranges = 256;

}  // namespace

bool LogCursor::was_settled_earlier(std::uint64_t seq) {
  while (!settled_earlier.empty() && settled_earlier.front().end <= seq)
    settled_earlier.pop_front();
  return !settled_earlier.empty() && settled_earlier.front().from <= seq;
}

void LogCursor::save_settled_ranges(stored::Progress& progress) const {
  progress.clear_settled();
  const auto add = [&](std::uint64_t from, std::uint64_t end) {
    if (from >= end || progress.settled_size() == most_saved_ranges) return;
    stored::Progress::Range& added = *progress.add_settled();
    added.set_from(from);
    added.set_end(end);
  };
  std::uint64_t from = settled_before();
  for (const std::uint64_t seq : unsettled) add(std::exchange(from, seq + 1), seq);
  add(from, range.from);
  for (const SequenceRange& earlier : settled_earlier)
    add(std::max(earlier.from, range.from), earlier.end);
}

void LogCursor::load_settled_ranges(const stored::Progress& progress) {
  for (const stored::Progress::Range& saved : progress.settled())
    settled_earlier.push_back({0, saved.from(), saved.end()});
}

}  // namespace busway::service
