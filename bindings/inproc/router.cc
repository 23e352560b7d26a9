#include "bindings/inproc/router.h"

#include <algorithm>
#include <limits>

#include "base/fail.h"
#include "base/pattern.h"
#include "bindings/inproc/member.h"
#include "bus/delivery/wait_graph.h"

namespace busway::inproc {
namespace {

using namespace std::chrono_literals;

// Beginning and ending a burst costs more than copying an event, so it takes a streak.
constexpr std::size_t streak_for_a_burst = 8;
// Blocked publishers are woken when a queue is half empty, so that they find real space. They also
// check this often, so that a slow subscriber lets them in as soon as it can.
constexpr auto space_poll_interval = 5ms;

std::size_t queued_size(const Event& event) {
  return event.protobuf().size() + sizeof(Segment::Size);
}

[[gnu::always_inline]] inline bool takes_tenant(const ConsumerGroup& group, const Event& event) {
  return group.tenant.empty() || group.tenant == event.tenant();
}

[[gnu::always_inline]] inline bool blocks(const ConsumerGroup& group, const Event& event) {
  return group.full() && !group.drops && takes_tenant(group, event);
}

void count_in(ConsumerGroup& group, const Event& event) {
  ++group.events;
  group.bytes += queued_size(event);
}

}  // namespace

Router::Router(std::shared_ptr<const BusOptions> options)
    : options_(std::move(options)), dead_letters_(*options_) {}

void Router::route(Lock lock, const Event& event, const Segment* shared,
                   const std::stop_token& stop) {
  end_burst();
  FanOut* fan_out = &table_.look_up(event.type());
  if (std::ranges::any_of(fan_out->groups,
                          [&](const auto* group) { return blocks(*group, event); })) {
    wait_for_space(lock, event, stop);
    fan_out = &table_.look_up(event.type());
  }
  if (closed()) fail(ErrorCode::closed, "the bus is closed");
  streak_ = std::exchange(streak_of_, fan_out) == fan_out ? streak_ + 1 : 0;
  if (shared == nullptr && streak_ >= streak_for_a_burst && begin_burst(*fan_out)) {
    add_to_burst(event);
  } else {
    queue_for_each_group(*fan_out, event, shared);
  }
  if (wake_chain_.has_due()) unlock_and_wake(lock);
}

void Router::queue_for_each_group(const FanOut& fan_out, const Event& event,
                                  const Segment* shared) {
  for (ConsumerGroup* group : fan_out.groups) {
    if (!takes_tenant(*group, event)) continue;
    if (group->drops && group->full()) {
      group->leader()->workers().runner().count_dropped(1);
      continue;
    }
    if (shared != nullptr) {
      group->queue.push(*shared, Clock::now());
    } else {
      group->queue.push(event.protobuf());
    }
    count_in(*group, event);
    if (group->sleeper) wake_chain_.add(std::move(group->sleeper));
  }
}

bool Router::begin_burst(FanOut& fan_out) {
  if (!fan_out.takes_every_tenant || fan_out.groups.empty() || admission_ != Admission::everyone) {
    return false;
  }
  std::size_t events = std::numeric_limits<std::ptrdiff_t>::max();
  std::size_t bytes = events;
  for (const ConsumerGroup* group : fan_out.groups) {
    if (group->full()) return false;
    events = std::min(events, group->max_events - group->events);
    bytes = std::min(bytes, group->max_bytes - group->bytes);
  }
  for (ConsumerGroup* group : fan_out.groups) {
    if (group->sleeper) wake_chain_.add(std::move(group->sleeper));
  }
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
    for (ConsumerGroup* group : fan_out.groups) {
      group->queue.push(segment, segment.since);
      group->events += segment.events;
      group->bytes += segment.bytes();
    }
  }
}

void Router::unlock_and_wake(Lock& lock) {
  const WakeChain::Chosen chosen = wake_chain_.take_due();
  lock.unlock();
  for (const auto& member : chosen) {
    if (member) member->notify();
  }
}

void Router::continue_waking(Lock& lock) {
  wake_chain_.note_awake();
  if (!wake_chain_.has_due()) return;
  unlock_and_wake(lock);
  lock.lock();
}

// Returns when every queue that is still full is waiting for the calling handler.
void Router::wait_for_space(Lock& lock, const Event& event, const std::stop_token& stop) {
  const Deadline deadline = deadline_after(options_->publish_timeout);
  for (bool waited = true; waited;) {
    if (closed()) return;
    waited = false;
    for (ConsumerGroup* group : table_.look_up(event.type()).groups) {
      if (!blocks(*group, event)) continue;
      const DeclaredWait wait({group->members.begin(), group->members.end()},
                              DeclaredWait::Kind::room);
      if (wait.deadlocks()) continue;
      const std::shared_ptr<Subscriber> slow = group->leader()->shared_from_this();
      const auto start = Clock::now();
      if (stop.stop_requested()) fail(ErrorCode::cancelled, "the publish was cancelled");
      if (start >= deadline) {
        fail(ErrorCode::full, "the queue of subscriber {} stayed full for {} ms",
             quote(slow->config().name), options_->publish_timeout.count());
      }
      group->publishers_wait = true;
      space_.wait_until(lock, std::min(deadline, start + space_poll_interval));
      slow->count_blocked(Clock::now() - start);
      // The groups may have changed meanwhile.
      waited = true;
      break;
    }
  }
  draw_on_reserve(event);
}

void Router::draw_on_reserve(const Event& event) {
  std::vector<ConsumerGroup*> drawn;
  for (ConsumerGroup* group : table_.look_up(event.type()).groups) {
    if (!blocks(*group, event)) continue;
    if (group->reserve_used + queued_size(event) > options_->reserve_bytes) {
      fail(
          ErrorCode::would_deadlock,
          "the queue and the reserve of subscriber {} are full, and it is waiting for this handler",
          quote(group->leader()->config().name));
    }
    drawn.push_back(group);
  }
  for (ConsumerGroup* group : drawn) group->reserve_used += queued_size(event);
}

void Router::redrive(const Event& event, const std::string& name) {
  const Lock lock(mutex_);
  const auto found = table_.groups.find(name);
  ConsumerGroup* group = found == table_.groups.end() ? nullptr : found->second.get();
  if (group == nullptr || !matches_any(group->channels, event.type()) ||
      !takes_tenant(*group, event)) {
    fail(ErrorCode::not_found, "no subscriber {} takes {} now, so its dead letter stays",
         quote(name), event.type());
  }
  group->queue.push(Segment::alone(event.protobuf()), Clock::now());
  count_in(*group, event);
  group->leader()->notify();
}

void Router::admit(Admission admission) {
  const Lock lock(mutex_);
  admission_ = admission;
}

std::shared_ptr<ConsumerGroup> Router::group(std::string_view name) {
  const Lock lock(mutex_);
  const auto found = table_.groups.find(name);
  if (found == table_.groups.end()) {
    fail(ErrorCode::not_found, "there is no consumer group {}", quote(name));
  }
  return found->second;
}

std::vector<std::pair<std::string, std::shared_ptr<ConsumerGroup>>> Router::groups() {
  const Lock lock(mutex_);
  return {table_.groups.begin(), table_.groups.end()};
}

std::shared_ptr<ConsumerGroup> Router::group_for(const SubscriberConfig& member) {
  std::shared_ptr<ConsumerGroup>& group = table_.groups[member.name];
  if (!group) group = std::make_shared<ConsumerGroup>(member, pool_);
  return group;
}

void Router::update_group(const std::string& name, ConsumerGroup& group) {
  group.follow_members();
  table_.clear_cache();
  if (group.members.empty()) table_.groups.erase(name);
}

void Router::release(ConsumerGroup& group, Segment& segment) {
  group.events -= segment.events;
  group.bytes -= segment.bytes();
  group.reserve_used -= std::min(group.reserve_used, segment.bytes());
  pool_.recycle(segment);
  if (group.publishers_wait && group.events <= group.max_events / 2 &&
      group.bytes <= group.max_bytes / 2) {
    group.publishers_wait = false;
    space_.notify_all();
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
