#include "bindings/inproc/member.h"

#include <algorithm>

#include "bus/delivery/log.h"
#include "bus/event/event_access.h"

namespace busway::inproc {
namespace {

using namespace std::chrono_literals;

// A member takes about this much work at a time, and leaves the rest to the others of its name.
constexpr auto horizon = 1ms;
constexpr std::size_t max_events_at_a_time = 1024;
// After this many events without a pause, a member pauses when less than a worthwhile run waits.
constexpr std::size_t events_in_a_rush = 32;
constexpr std::size_t worthwhile_run = 256;
// The pause doubles while each one gathers such a run, since sleeping often is costly too. It stays
// well short of what a publisher needs to fill the queue.
constexpr std::chrono::nanoseconds shortest_pause = 30us;
constexpr std::chrono::nanoseconds longest_pause = 240us;
constexpr auto pause_per_queue_place = 15ns;

}  // namespace

Member::Member(SubscriberConfig config, std::shared_ptr<Router> router)
    : Subscriber(std::move(config), router->dead_letter_queue(), /*queues_itself=*/true),
      router_(std::move(router)) {}

void Member::attach() {
  const Router::Lock lock = router_->lock();
  lane_ = &router_->join(*this);
}

void Member::Work::begin() {
  std::size_t count = 0;
  for (const Segment& segment : segments) count += segment.events;
  // The events of the last run are overwritten, which is cheaper than making new ones.
  while (batch.events.size() < count) batch.events.push_back(EventAccess::blank());
  batch.events.erase(batch.events.begin() + static_cast<std::ptrdiff_t>(count), batch.events.end());
  Event* event = batch.events.data();
  for (const Segment& segment : segments) {
    Segment unread{.block = {}, .begin = segment.begin, .events = segment.events};
    const Event& first = *event;
    EventAccess::point_at(unread.pop(), *event++);
    while (unread.events > 0) EventAccess::point_like(first, unread.pop(), *event++);
  }
  batch.begin();
  begun = true;
}

void Member::run() {
  Router::Lock lock = router_->lock();
  while (!dispatcher().halted()) {
    const std::size_t room = room_for_work();
    if (should_let_queue_fill(room)) {
      let_queue_fill(lock);
    } else if (room > 0 && !lane_->queue.empty()) {
      Work& work = take_work(room);
      lock.unlock();
      work.begin();
      dispatcher().dispatch(work.batch);
      lock.lock();
    } else {
      sleep(lock);
    }
    if (!dispatcher().halted()) retire_finished_work();
  }
}

bool Member::is_standby() const {
  return lane_->name.exclusive && lane_->name.members.front() != this;
}

std::size_t Member::room_for_work() {
  const bool others_stay = leaving_ && lane_->open;
  const std::size_t prefetch_target = dispatcher().prefetch_target(horizon);
  if (is_standby() || others_stay || events_in_hand_ >= prefetch_target) return 0;
  return std::min(prefetch_target - events_in_hand_, max_events_at_a_time);
}

// A member that keeps up with a fast publisher would take events one or two at a time, and the two
// would spend their time passing the lock's cache line back and forth.
bool Member::should_let_queue_fill(std::size_t room) {
  const std::size_t queued = lane_->events - events_in_hand_;
  if (taken_since_pause_ < events_in_a_rush || queued >= worthwhile_run || room < worthwhile_run ||
      lane_->max_events < 16 * worthwhile_run) {
    return false;
  }
  taken_since_pause_ = 0;
  return true;
}

void Member::let_queue_fill(Router::Lock& lock) {
  lock.unlock();
  std::this_thread::sleep_for(std::max(pause_, shortest_pause));
  lock.lock();
  const auto places =
      std::min<std::size_t>(lane_->max_events, longest_pause / pause_per_queue_place);
  pause_ = lane_->events - events_in_hand_ < worthwhile_run
               ? 0ns
               : std::min(2 * std::max(pause_, shortest_pause),
                          std::int64_t(places) * pause_per_queue_place);
}

Member::Work& Member::take_work(std::size_t max_events) {
  if (spare_.empty()) spare_.emplace_back();
  in_hand_.splice(in_hand_.end(), spare_, spare_.begin());
  Work& work = in_hand_.back();
  do {
    work.segments.push_back(lane_->queue.take(max_events));
    max_events -= work.segments.back().events;
    events_in_hand_ += work.segments.back().events;
    taken_since_pause_ += work.segments.back().events;
  } while (max_events > 0 && !lane_->queue.empty());
  return work;
}

void Member::sleep(Router::Lock& lock) {
  if (room_for_work() > 0) {
    lane_->sleepers.push_back(std::static_pointer_cast<Member>(shared_from_this()));
  }
  asleep_ = true;
  const auto start = Clock::now();
  wake_.wait(lock);
  asleep_ = false;
  // A rush goes on through short sleeps, as when the publisher and this member share a core.
  if (Clock::now() - start > 2 * shortest_pause) taken_since_pause_ = 0;
  pause_ = 0ns;
  std::erase_if(lane_->sleepers, [&](const auto& sleeper) { return sleeper.get() == this; });
  // A publisher wakes one member. If this one will not work after all, another must.
  if (leaving_ && !lane_->sleepers.empty()) lane_->sleepers.back()->notify();
  if (std::exchange(chosen_to_wake_, false)) router_->pass_on_waking(lock);
}

void Member::retire_finished_work() {
  for (auto work = in_hand_.begin(); work != in_hand_.end();) {
    const auto current = work++;
    // Only a halt, or the end of `stop_after`, leaves events unsettled. `leave` sees to those.
    const bool may_be_cut_short = dispatcher().has_workers();
    if (!current->batch.running() && (!may_be_cut_short || current->batch.unsettled() == 0)) {
      retire(current);
    }
  }
}

void Member::retire(std::list<Work>::iterator work) {
  for (Segment& segment : work->segments) {
    events_in_hand_ -= segment.events;
    router_->release(*lane_, segment);
  }
  work->segments.clear();
  work->begun = false;
  spare_.splice(spare_.begin(), in_hand_, work);
  router_->announce_progress();
}

void Member::leave() {
  Router::Lock lock = router_->lock();
  while (!in_hand_.empty()) {
    const Work& work = in_hand_.back();
    for (std::size_t i = work.batch.events.size(); i-- > 0;) {
      if (work.batch.is_settled(i)) continue;
      Segment segment = Segment::alone(work.batch.events[i].protobuf());
      segment.since = work.segments.front().since;
      lane_->events += segment.events;
      lane_->bytes += segment.bytes();
      lane_->queue.push_front(std::move(segment));
    }
    retire(std::prev(in_hand_.end()));
  }
  std::vector<Event> orphans = router_->leave(*this, *std::exchange(lane_, nullptr));
  orphaned_ = orphans.size();
  lock.unlock();
  // Without a name, nobody could ever be given them again.
  if (config().named() && !orphans.empty()) keep_as_dead_letters(std::move(orphans));
  lock.lock();
  left_for_good_ = true;
  router_->announce_progress();
}

void Member::keep_as_dead_letters(std::vector<Event> orphans) {
  log(*config().bus, LogLevel::warning,
      "subscriber {} ended; its {} unhandled events become dead letters", quote(config().name),
      orphans.size());
  const Time now = Time::now();
  for (std::size_t kept = 0; kept < orphans.size(); ++kept) {
    DeadLetter letter{.event = std::move(orphans[kept]),
                      .subscriber = config().name,
                      .reason = "the subscriber ended before it had handled the event",
                      .first_failure = now,
                      .last_failure = now};
    try {
      router_->dead_letter_queue().add_without_logging(std::move(letter));
    } catch (const Error& error) {
      log(*config().bus, LogLevel::error, "subscriber {} ended, and {} of its events are lost: {}",
          quote(config().name), orphans.size() - kept, error.what());
      return;
    }
  }
}

void Member::wake() {
  const Router::Lock lock = router_->lock();
  notify();
}

bool Member::wait_caught_up(Deadline deadline, bool /*with_other_buses*/) {
  Router::Lock lock = router_->lock();
  if (lane_ != nullptr) {
    for (MemberQueue& lane : lane_->name.lanes) lane.queue.seal();
  }
  const auto start = Clock::now();
  while (lane_ == nullptr ? !left_for_good_ : oldest_of_name() <= start) {
    if (Clock::now() >= deadline) return false;
    router_->wait_for_progress(lock, deadline);
  }
  return true;
}

void Member::finish_accepted(Deadline deadline) {
  Router::Lock lock = router_->lock();
  if (lane_ == nullptr) return;
  leaving_ = true;
  if (std::ranges::all_of(lane_->members, &Member::leaving_)) router_->shut(*lane_);
  for (Member* member : lane_->members) member->notify();
  const auto has_work = [&] {
    return !in_hand_.empty() || (!lane_->open && !is_standby() && !lane_->queue.empty());
  };
  while (lane_ != nullptr && has_work() && Clock::now() < deadline) {
    router_->wait_for_progress(lock, deadline);
  }
}

std::size_t Member::unsettled_in_hand() const {
  std::size_t count = events_in_hand_;
  for (const Work& work : in_hand_) {
    if (work.begun) count -= work.batch.events.size() - work.batch.unsettled();
  }
  return count;
}

Clock::time_point Member::oldest_of_name() const {
  auto oldest = Clock::time_point::max();
  for (const MemberQueue& lane : lane_->name.lanes) {
    if (!lane.queue.empty()) oldest = std::min(oldest, lane.queue.oldest());
  }
  for (const Member* member : lane_->name.members) {
    for (const Work& work : member->in_hand_) oldest = std::min(oldest, work.segments[0].since);
  }
  return oldest;
}

std::uint64_t Member::unfinished() {
  const Router::Lock lock = router_->lock();
  if (lane_ == nullptr) return orphaned_;
  // The queue is left too when no member will take it. The first member counts it.
  std::size_t queued = lane_->events;
  for (const Member* member : lane_->members) queued -= member->events_in_hand_;
  const bool counts_queue =
      lane_->members.front() == this && std::ranges::all_of(lane_->members, &Member::halted);
  return unsettled_in_hand() + (counts_queue ? queued : 0);
}

void Member::report(SubscriberStats& stats) {
  const Router::Lock lock = router_->lock();
  if (lane_ == nullptr) return;
  for (const MemberQueue& lane : lane_->name.lanes) stats.backlog += lane.events;
  for (const Member* member : lane_->name.members) {
    stats.backlog -= member->events_in_hand_ - member->unsettled_in_hand();
  }
  if (stats.backlog > 0) stats.oldest_age = Clock::now() - oldest_of_name();
}

}  // namespace busway::inproc
