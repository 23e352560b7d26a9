#include "bindings/journal/crash_watch.h"

namespace busway::journal {
namespace {

// Long enough to get from the last checkpoint to the event, with a commit for each batch.
constexpr std::chrono::seconds time_to_watch{2};
// After another crash, each of these takes a commit of its own.
constexpr std::size_t most_watched_events = 256;

}  // namespace

CrashWatch::CrashWatch(Groups& groups, Group& group) : groups_(groups), group_(group) {
  const records::Group record = group.cursor.snapshot();
  follows_crash_ = record.crashes() > 0;
  if (follows_crash_) stage_ = record.crashes() > 1 ? Stage::one_at_a_time : Stage::batches;
  through_ = record.crashed_through();
  suspect_ = record.suspect();
  strikes_ = record.strikes();
}

std::size_t CrashWatch::allowance(const Subscriber& leader, const Dispatcher& dispatcher,
                                  std::size_t open_events) {
  if (stage_ == Stage::one_at_a_time) {
    const bool is_under_way =
        dispatcher.has_open_assignments() || (leader.is_sequential() && open_events > 0);
    if (latest_ > 0 && is_under_way) return 0;
    trial_.end();
    if (latest_ < through_ && group_.cursor.first_unsettled() <= through_) return 1;
    stage_ = Stage::batches;
    store(0, 0);
  }
  if (stage_ == Stage::batches) {
    if (!batches_until_) batches_until_ = deadline_after(time_to_watch);
    if (Clock::now() < *batches_until_)
      return most_watched_events - std::min(open_events, most_watched_events);
    stage_ = Stage::settling;
    through_ = latest_;
  }
  if (stage_ == Stage::settling && group_.cursor.first_unsettled() > through_) {
    stage_ = Stage::over;
    group_.cursor.update([](records::Group& record) { record.clear_crashes(); });
  }
  return SIZE_MAX;
}

CrashWatch::Verdict CrashWatch::before(const OpenBatch& open) {
  const std::uint64_t last = open.sequences.back();
  if (stage_ == Stage::one_at_a_time) {
    const std::uint32_t strikes = last == suspect_ ? strikes_ : 0;
    if (strikes >= most_strikes) return Verdict::dead_letter;
    if (strikes > 0 && !trial_.try_begin()) return Verdict::wait;
    store(last, strikes + 1);
  } else if (stage_ == Stage::batches) {
    store(0, 0);
  }
  latest_ = last;
  return Verdict::dispatch;
}

void CrashWatch::store(std::uint64_t suspect, std::uint32_t strikes) {
  group_.cursor.set_suspect(suspect, strikes);
  try {
    groups_.save(group_);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // On a full disk, handling events is what frees space. The periodic checkpoint logs the cause.
  }
}

}  // namespace busway::journal
