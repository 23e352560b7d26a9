#include "service/webhooks/sender_shares.h"

#include <algorithm>

#include "service/common/unix_time.h"

namespace busway::service {
namespace {

// Past its share of these, a tenant's sources may each have only one attempt in flight, because
// libcurl's cost per attempt grows with its connections. Slow sources are throttled from half of
// it.
constexpr std::size_t unthrottled_attempts = 1024;
constexpr std::size_t unthrottled_bytes = 64 * mebibyte;
// Past its share of these, a tenant's sources wait for their turn.
constexpr std::size_t most_attempts = 4096;
constexpr std::size_t most_body_bytes = 128 * mebibyte;
// How much of that share each pace may fill, so that hanging endpoints leave space for the rest.
constexpr std::array load_allowed_by_pace{1.0, 0.8, 0.6};

constexpr std::size_t smallest_attempt_share = 32;
constexpr std::size_t smallest_byte_share = mebibyte;

}  // namespace

// One share is kept for a tenant that has nothing in flight yet.
double SenderShares::load(const Usage& usage, std::size_t attempts, std::size_t bytes) const {
  const auto part = [shares = tenants_.size() + 1](std::size_t used, std::size_t total,
                                                   std::size_t least) {
    const std::size_t share = std::max(total / shares, least);
    return static_cast<double>(used) / static_cast<double>(share);
  };
  return std::max(part(usage.attempts, attempts, smallest_attempt_share),
                  part(usage.bytes, bytes, smallest_byte_share));
}

Throttle SenderShares::throttle(const Usage& usage) const {
  const double used = load(usage, std::min(unthrottled_attempts, sockets_ / 4), unthrottled_bytes);
  if (used >= 1) return Throttle::all;
  return used >= 0.5 ? Throttle::slow_sources : Throttle::none;
}

bool SenderShares::has_space(const Usage& usage, std::size_t pace) const {
  return load(usage, std::min(most_attempts, sockets_ / 4 * 3), most_body_bytes) <
         load_allowed_by_pace.at(pace);
}

std::optional<Throttle> SenderShares::admit(const SourcePtr& source) {
  const MutexLock lock(mutex_);
  const auto found = tenants_.find(source->tenant_);
  if (found == tenants_.end()) return Throttle::none;
  Usage& usage = found->second;
  const auto pace = static_cast<std::size_t>(source->pace_);
  std::deque<SourcePtr>& waiting = usage.waiting.at(pace);
  if (has_space(usage, pace) && (waiting.empty() || source->has_turn_)) return throttle(usage);
  if (!std::exchange(source->is_waiting_, true)) waiting.push_back(source);
  return {};
}

SenderShares::SourcePtr SenderShares::next_turn(RequestSource& after) {
  const MutexLock lock(mutex_);
  after.has_turn_ = false;
  const auto found = tenants_.find(after.tenant_);
  if (found == tenants_.end()) return nullptr;
  Usage& usage = found->second;
  for (std::size_t pace = 0; pace < usage.waiting.size(); ++pace) {
    std::deque<SourcePtr>& waiting = usage.waiting.at(pace);
    if (waiting.empty() || !has_space(usage, pace)) continue;
    SourcePtr next = std::move(waiting.front());
    waiting.pop_front();
    next->is_waiting_ = false;
    next->has_turn_ = true;
    return next;
  }
  if (usage.attempts == 0) tenants_.erase(found);
  return nullptr;
}

void SenderShares::note_begun(const RequestSource& source, std::size_t bytes) {
  const MutexLock lock(mutex_);
  Usage& usage = tenants_[source.tenant_];
  ++usage.attempts;
  usage.bytes += bytes;
}

void SenderShares::note_finished(RequestSource& source, std::size_t bytes, Clock::duration took) {
  const MutexLock lock(mutex_);
  source.pace_ = took > 1s ? RequestSource::Pace::slow : RequestSource::Pace::quick;
  Usage& usage = tenants_.at(source.tenant_);
  --usage.attempts;
  usage.bytes -= bytes;
}

bool SenderShares::is_likely_slow(const RequestSource& source) const {
  const MutexLock lock(mutex_);
  if (source.pace_ != RequestSource::Pace::untried)
    return source.pace_ == RequestSource::Pace::slow;
  const auto found = tenants_.find(source.tenant_);
  return found != tenants_.end() && throttle(found->second) != Throttle::none;
}

void SenderShares::drop_waiting() {
  MutexLock lock(mutex_);
  const auto dropped = std::exchange(tenants_, {});
  lock.unlock();
}

}  // namespace busway::service
