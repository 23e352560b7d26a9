#include "bindings/inproc/router.h"

#include <algorithm>
#include <array>
#include <limits>

#include "base/fail.h"
#include "base/pattern.h"
#include "bindings/inproc/member.h"
#include "bus/delivery/wait_graph.h"
#include "bus/event/event_access.h"

namespace busway::inproc {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_waking = 4;
constexpr std::size_t max_remembered_routes = 65'536;
// Beginning and ending a burst costs more than copying an event, so it takes a streak.
constexpr std::size_t streak_for_a_burst = 8;
// Blocked publishers are woken when a queue is half empty, so that they come back to real room.
// They also look this often, so that a slow subscriber lets them in as soon as it can.
constexpr auto room_poll_interval = 5ms;

std::size_t queued_size(const Event& event) {
  return event.protobuf().size() + sizeof(Segment::Size);
}

std::vector<MemberQueue*> lanes_for(ConsumerGroup& name, std::string_view channel) {
  std::vector<MemberQueue*> lanes;
  for (MemberQueue& lane : name.lanes) {
    if (lane.open && matches_any(lane.channels, channel)) lanes.push_back(&lane);
  }
  return lanes;
}

bool takes_every_channel(const MemberQueue& lane) {
  return lane.channels.size() == 1 && lane.channels[0] == ">";
}

MemberQueue* least_loaded(const std::vector<MemberQueue*>& lanes) {
  return *std::ranges::min_element(lanes, {}, &MemberQueue::events);
}

[[gnu::always_inline]] inline MemberQueue* choose(const std::vector<MemberQueue*>& lanes,
                                                  const Event& event) {
  const std::string& tenant = lanes[0]->name.tenant;
  if (!tenant.empty() && tenant != event.tenant()) return nullptr;
  return lanes.size() == 1 ? lanes[0] : least_loaded(lanes);
}

// The lane that the event would go to, if it must wait for that.
[[gnu::always_inline]] inline MemberQueue* blocked(const std::vector<MemberQueue*>& lanes,
                                                   const Event& event) {
  if (lanes.size() == 1 && !lanes[0]->full()) return nullptr;
  MemberQueue* lane = choose(lanes, event);
  return lane != nullptr && lane->full() && !lane->drops ? lane : nullptr;
}

void count_in(MemberQueue& lane, const Event& event) {
  ++lane.events;
  lane.bytes += queued_size(event);
}

void wake_all(ConsumerGroup& name) {
  for (Member* member : name.members) member->notify();
}

}  // namespace

MemberQueue::MemberQueue(ConsumerGroup& owner, std::vector<std::string> patterns, BlockPool& pool)
    : queue(pool), name(owner), channels(std::move(patterns)) {}

void MemberQueue::follow_members() {
  max_events = max_bytes = 0;
  drops = true;
  for (const Member* member : members) {
    const SubscribeOptions& options = member->config().options;
    max_events = std::max(max_events, options.queue_events);
    max_bytes = std::max(max_bytes, options.queue_bytes);
    drops = drops && options.when_full == WhenFull::drop;
  }
}

FanOut::FanOut(std::vector<QueueChoice> names, BlockPool& pool)
    : burst(pool),
      routes(std::move(names)),
      is_fixed(std::ranges::all_of(routes, [](const QueueChoice& route) {
        return route.size() == 1 && route[0]->name.tenant.empty();
      })) {}

Router::Router(std::shared_ptr<const BusOptions> options)
    : options_(std::move(options)),
      dead_letters_(options_->dead_letter_bytes.value_or(64 * mebibyte),
                    options_->evict_dead_letters) {}

void Router::route(Lock lock, const Event& event, const Segment* shared,
                   const std::stop_token& stop) {
  end_burst();
  FanOut* fan_out = &fan_out_of(event.type());
  if (std::ranges::any_of(fan_out->routes,
                          [&](const QueueChoice& route) { return blocked(route, event); })) {
    make_room(lock, event, stop);
    fan_out = &fan_out_of(event.type());
  }
  if (closed()) fail(ErrorCode::closed, "the bus is closed");
  streak_ = std::exchange(streak_of_, fan_out) == fan_out ? streak_ + 1 : 0;
  if (shared == nullptr && streak_ >= streak_for_a_burst && begin_burst(*fan_out)) {
    add_to_burst(event);
  } else {
    queue_in_each_lane(*fan_out, event, shared);
  }
  if (!to_wake_.empty() && waking_ < max_waking) unlock_and_wake(lock);
}

void Router::queue_in_each_lane(const FanOut& fan_out, const Event& event, const Segment* shared) {
  for (const QueueChoice& route : fan_out.routes) {
    MemberQueue* lane = choose(route, event);
    if (lane == nullptr) continue;
    if (lane->drops && lane->full()) {
      lane->members.front()->count_dropped();
      continue;
    }
    if (shared != nullptr) {
      lane->queue.push(*shared, Clock::now());
    } else {
      lane->queue.push(event.protobuf());
    }
    count_in(*lane, event);
    choose_sleeper(*lane);
  }
}

bool Router::begin_burst(FanOut& fan_out) {
  if (!fan_out.is_fixed || fan_out.routes.empty() || admission_ != Admission::everyone) {
    return false;
  }
  std::size_t events = std::numeric_limits<std::ptrdiff_t>::max();
  std::size_t bytes = events;
  for (const QueueChoice& route : fan_out.routes) {
    const MemberQueue& lane = *route[0];
    // Each event wakes one member of a lane, and a burst wakes only one in all.
    if (lane.full() || lane.sleepers.size() > 1) return false;
    events = std::min(events, lane.max_events - lane.events);
    bytes = std::min(bytes, lane.max_bytes - lane.bytes);
  }
  for (const QueueChoice& route : fan_out.routes) choose_sleeper(*route[0]);
  bursting_ = &fan_out;
  burst_events_ = static_cast<std::ptrdiff_t>(events);
  burst_bytes_ = static_cast<std::ptrdiff_t>(bytes);
  return true;
}

void Router::end_burst() noexcept {
  if (bursting_ == nullptr) return;
  FanOut& fan_out = *std::exchange(bursting_, nullptr);
  burst_events_ = 0;
  while (!fan_out.burst.empty()) {
    const Segment segment = fan_out.burst.take(std::numeric_limits<std::size_t>::max());
    for (const QueueChoice& route : fan_out.routes) {
      route[0]->queue.push(segment, segment.since);
      route[0]->events += segment.events;
      route[0]->bytes += segment.bytes();
    }
  }
}

void Router::choose_sleeper(MemberQueue& lane) {
  if (lane.sleepers.empty()) return;
  to_wake_.push_back(std::move(lane.sleepers.back()));
  lane.sleepers.pop_back();
}

// Members wake each other in a few chains. A publisher that woke hundreds itself would get no
// further until each had handled one event and gone back to sleep.
void Router::unlock_and_wake(Lock& lock) {
  std::array<std::shared_ptr<Member>, max_waking> chosen;
  for (std::size_t count = 0; !to_wake_.empty() && waking_ < max_waking; to_wake_.pop_front()) {
    if (!to_wake_.front()->choose_to_wake()) continue;
    chosen.at(count++) = std::move(to_wake_.front());
    ++waking_;
  }
  lock.unlock();
  for (const auto& member : chosen) {
    if (member) member->notify();
  }
}

void Router::pass_on_waking(Lock& lock) {
  --waking_;
  if (to_wake_.empty()) return;
  unlock_and_wake(lock);
  lock.lock();
}

// Returns when every lane that is still full waits for the calling handler.
void Router::make_room(Lock& lock, const Event& event, const std::stop_token& stop) {
  const Deadline deadline = deadline_after(options_->publish_timeout);
  for (bool waited = true; waited;) {
    if (closed()) return;
    waited = false;
    for (const QueueChoice& route : routes_for(event.type())) {
      MemberQueue* lane = blocked(route, event);
      if (lane == nullptr) continue;
      const DeclaredWait waiting({lane->members.begin(), lane->members.end()},
                                 DeclaredWait::Kind::room);
      if (waiting.deadlocks()) continue;
      const std::shared_ptr<Subscriber> slow = lane->members.front()->shared_from_this();
      const auto start = Clock::now();
      if (stop.stop_requested()) fail(ErrorCode::cancelled, "the publish was cancelled");
      if (start >= deadline) {
        fail(ErrorCode::full, "the queue of subscriber {} stayed full for {} ms",
             quote(slow->config().name), options_->publish_timeout.count());
      }
      lane->publishers_wait = true;
      room_.wait_until(lock, std::min(deadline, start + room_poll_interval));
      slow->count_blocked(Clock::now() - start);
      // The routes may have changed meanwhile.
      waited = true;
      break;
    }
  }
  draw_on_reserve(event);
}

void Router::draw_on_reserve(const Event& event) {
  std::vector<MemberQueue*> drawn;
  for (const QueueChoice& route : routes_for(event.type())) {
    MemberQueue* lane = blocked(route, event);
    if (lane == nullptr) continue;
    if (lane->reserve_used + queued_size(event) > options_->reserve_bytes) {
      fail(
          ErrorCode::would_deadlock,
          "the queue and the reserve of subscriber {} are full, and it is waiting for this handler",
          quote(lane->members.front()->config().name));
    }
    drawn.push_back(lane);
  }
  for (MemberQueue* lane : drawn) lane->reserve_used += queued_size(event);
}

void Router::redrive(const Event& event, const std::string& name) {
  const Lock lock(mutex_);
  const auto found = groups_.find(name);
  const QueueChoice route =
      found == groups_.end() ? QueueChoice() : lanes_for(found->second, event.type());
  MemberQueue* lane = route.empty() ? nullptr : choose(route, event);
  if (lane == nullptr) {
    fail(ErrorCode::not_found, "no subscriber {} takes {} now, so its dead letter stays",
         quote(name), event.type());
  }
  lane->queue.push(Segment::alone(event.protobuf()), Clock::now());
  count_in(*lane, event);
  wake_all(lane->name);
}

void Router::admit(Admission admission) {
  const Lock lock(mutex_);
  admission_ = admission;
}

FanOut& Router::look_up_fan_out(std::string_view channel) {
  auto found = channels_.find(channel);
  if (found == channels_.end()) {
    if (channels_.size() >= max_remembered_routes) forget_routes();
    std::vector<QueueChoice> routes;
    bool all_take_all = true;
    for (auto& [_, name] : groups_) {
      if (QueueChoice route = lanes_for(name, channel); !route.empty()) {
        routes.push_back(std::move(route));
      }
      all_take_all = all_take_all && std::ranges::all_of(name.lanes, takes_every_channel);
    }
    found = channels_.emplace(channel, &fan_outs_.try_emplace(routes, routes, pool_).first->second)
                .first;
    if (all_take_all) only_fan_out_ = found->second;
  }
  last_channel_ = &*found;
  return *found->second;
}

void Router::forget_routes() {
  end_burst();
  only_fan_out_ = nullptr;
  last_channel_ = nullptr;
  streak_of_ = nullptr;
  channels_.clear();
  fan_outs_.clear();
}

MemberQueue& Router::join(Member& member) {
  const SubscriberConfig& config = member.config();
  const auto [entry, is_new] = groups_.try_emplace(config.name);
  ConsumerGroup& name = entry->second;
  if (is_new) {
    name.tenant = config.options.tenant;
    name.exclusive = config.options.exclusive;
  }
  check_members_agree(config, name.tenant, name.exclusive);
  auto lane = std::ranges::find(name.lanes, config.channels, &MemberQueue::channels);
  if (lane == name.lanes.end() && name.exclusive && !is_new) {
    fail(ErrorCode::conflict,
         "in one process, the members of the exclusive name {} must list the same channels",
         quote(config.name));
  }
  if (lane == name.lanes.end())
    lane = name.lanes.emplace(name.lanes.end(), name, config.channels, pool_);
  lane->open = true;
  lane->members.push_back(&member);
  lane->follow_members();
  name.members.push_back(&member);
  forget_routes();
  return *lane;
}

void Router::shut(MemberQueue& lane) {
  lane.open = false;
  forget_routes();
}

std::vector<Event> Router::leave(Member& member, MemberQueue& lane) {
  ConsumerGroup& name = lane.name;
  std::erase(name.members, &member);
  std::erase(lane.members, &member);
  lane.follow_members();
  std::vector<Event> orphans;
  if (lane.members.empty()) {
    shut(lane);
    std::vector<std::pair<MemberQueue*, Segment>> passed_on;
    while (!lane.queue.empty()) {
      const Segment segment = lane.queue.take(1);
      const Event event = EventAccess::view(Segment(segment).pop());
      const QueueChoice route = lanes_for(name, event.type());
      if (route.empty()) {
        orphans.push_back(event);
      } else {
        passed_on.emplace_back(least_loaded(route), segment);
        count_in(*passed_on.back().first, event);
      }
    }
    for (; !passed_on.empty(); passed_on.pop_back()) {
      passed_on.back().first->queue.push_front(passed_on.back().second);
    }
    name.lanes.remove_if([&](const MemberQueue& other) { return &other == &lane; });
  }
  wake_all(name);
  if (name.members.empty()) groups_.erase(member.config().name);
  return orphans;
}

void Router::release(MemberQueue& lane, Segment& segment) {
  lane.events -= segment.events;
  lane.bytes -= segment.bytes();
  lane.reserve_used -= std::min(lane.reserve_used, segment.bytes());
  pool_.recycle(segment);
  if (lane.publishers_wait && lane.events <= lane.max_events / 2 &&
      lane.bytes <= lane.max_bytes / 2) {
    lane.publishers_wait = false;
    room_.notify_all();
  }
}

void Router::wait_for_progress(Lock& lock, Deadline deadline) {
  ++progress_waiters_;
  progress_.wait_until(lock, deadline);
  --progress_waiters_;
}

void Router::announce_progress() {
  if (progress_waiters_ > 0) progress_.notify_all();
}

}  // namespace busway::inproc
