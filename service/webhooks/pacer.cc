#include "service/webhooks/pacer.h"

#include <algorithm>
#include <cmath>

namespace busway::service {
namespace {

using namespace std::chrono_literals;
using FractionalSeconds = std::chrono::duration<double>;

// Each refusal costs a pause, so the rate is set a little below the receiver's limit and grows
// slowly at first. Its growth then doubles every few seconds, in case the limit has been lifted.
constexpr double share_of_limit = 0.9;
constexpr double cautious_growth = 0.002;
constexpr double fastest_growth = 0.3;
constexpr FractionalSeconds growth_doubles_in = 4s;
constexpr auto forget_limit_after = 90s;
// These apply when the receiver sends no Retry-After.
constexpr std::chrono::milliseconds shortest_pause = 100ms;
constexpr std::chrono::milliseconds longest_pause = 30s;
// A timer is too coarse for short intervals, so attempts that are this late may start together.
constexpr FractionalSeconds timer_slack = 20ms;

std::int64_t tenth_of(Deadline time) { return time.time_since_epoch() / 100ms; }

}  // namespace

void Pacer::note_start(Deadline now, std::uint32_t max_per_second) {
  if (now > paused_until_ + forget_limit_after) rate_ = 0;
  double rate = rate_;
  if (max_per_second != 0 && (rate == 0 || max_per_second < rate)) rate = max_per_second;
  if (rate == 0) return;
  const FractionalSeconds interval(1 / rate);
  const auto ticks = [](FractionalSeconds time) {
    return std::chrono::ceil<Clock::duration>(time);
  };
  const FractionalSeconds slack = interval < timer_slack ? timer_slack : 0s;
  next_start_ = std::max(next_start_, now - ticks(slack)) + ticks(interval);
}

void Pacer::note_success(Deadline now) {
  const std::int64_t tenth = tenth_of(now);
  Count& count = recent_.at(tenth % recent_.size());
  if (count.tenth != tenth) count = {tenth};
  ++count.successes;
  has_succeeded_since_pause_ = true;
  // There are `rate_` successes a second, so this adds that fraction of `rate_` in a second.
  if (rate_ > 0)
    rate_ +=
        std::min(fastest_growth, growth_ * std::exp2((now - paused_until_) / growth_doubles_in));
}

void Pacer::note_slow_down(Deadline started, Deadline now, std::chrono::milliseconds retry_after) {
  paused_until_ = std::max(paused_until_, now + retry_after);
  // The attempts that were in flight together report the same excess.
  if (started < slowed_at_) return;
  slowed_at_ = now;
  if (std::exchange(has_succeeded_since_pause_, false)) {
    const double measured = successes_in_last_second(now);
    // A burst without pacing shows only how much the receiver takes at once.
    growth_ = rate_ == 0 ? fastest_growth : cautious_growth;
    rate_ = std::max(1.0, rate_ == 0 ? measured : share_of_limit * std::min(rate_, measured + 1));
    pause_ = shortest_pause;
  } else {
    pause_ = std::min(2 * pause_, longest_pause);
  }
  if (retry_after == 0ms) paused_until_ = std::max(paused_until_, now + pause_);
}

double Pacer::successes_in_last_second(Deadline now) const {
  double successes = 0;
  for (const Count& count : recent_) {
    if (tenth_of(now) - count.tenth < std::ssize(recent_)) successes += count.successes;
  }
  return successes;
}

}  // namespace busway::service
