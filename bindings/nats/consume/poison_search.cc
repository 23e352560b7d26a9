#include "bindings/nats/consume/poison_search.h"

namespace busway::nats {

using namespace std::chrono_literals;

bool PoisonSearch::attempt_is_under_way() const {
  if (!has_begun_ && Clock::now() >= begins_by_) return false;
  if (next_ > 0 && batch_.batch.is_settled(next_ - 1) && !batch_.batch.in_use()) return false;
  return dispatcher_.has_open_assignments() || (member_.is_sequential() && batch_.batch.in_use());
}

bool PoisonSearch::advance() {
  if (attempt_is_under_way()) return false;
  trial_.end();
  for (; next_ < batch_.size(); ++next_, strikes_.reset()) {
    if (batch_.batch.is_settled(next_)) continue;
    if (!strikes_) {
      const records::Checkpoint& checkpoint = batch_.frames[batch_.origin(next_).frame].checkpoint;
      strikes_ = checkpoint.suspect() == batch_.origin(next_).event ? checkpoint.strikes() : 0;
    }
    const std::uint32_t strikes = *strikes_;
    if (strikes >= PoisonTrial::most_strikes) {
      if (!member_.workers().runner().dead_letter({.event = batch_.batch.events[next_],
                                                   .reason = std::string(poison_reason),
                                                   .attempts = static_cast<int>(strikes)})) {
        return false;
      }
      batch_.batch.settle(next_);
      continue;
    }
    const auto record = [&](const jetstream::Api& api) {
      open_frames_.record_suspect(batch_, next_, strikes + 1, api);
    };
    if ((strikes > 0 && !trial_.try_begin()) || !calls_.attempt(2s, record)) return false;
    dispatcher_.add(batch_.batch, next_, next_ + 1, batch_.leader_takes_all);
    has_begun_ = true;
    ++next_;
    strikes_.reset();
    return false;
  }
  open_frames_.end_poison_search(batch_);
  return true;
}

}  // namespace busway::nats
