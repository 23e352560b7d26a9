#include "bus/delivery/group_dispatcher.h"

#include <algorithm>

#include "base/pattern.h"
#include "bus/delivery/failure.h"
#include "bus/delivery/log.h"
#include "bus/event/event_access.h"

namespace busway {
namespace {

using namespace std::chrono_literals;

// About how much work the dispatcher holds for each worker, and how much is in one assignment.
constexpr auto work_held = 50ms;
constexpr auto work_per_assignment = 5ms;
constexpr std::size_t most_events_per_assignment = 1024;
constexpr std::size_t most_bytes_per_assignment = std::size_t{512} * 1024;
// An event becomes a dead letter when this many members have died while they had it. After the
// first, it is assigned alone.
constexpr std::uint8_t most_strikes = 3;
// The epoch is the high part of a fencing token, and the low part counts members that were lost.
constexpr unsigned epoch_shift = 20;

std::shared_ptr<Assignment> make_assignment(const std::vector<QueuedEvent*>& events,
                                            std::vector<std::uint32_t> keys) {
  auto assignment = std::make_shared<Assignment>();
  assignment->own_batch.events.reserve(events.size());
  for (QueuedEvent* event : events) {
    if (event->strikes >= most_strikes) {
      event->give_up(std::string(poison_reason));
    }
    if (event->history) assignment->histories[assignment->last] = *event->history;
    assignment->own_batch.events.push_back(EventAccess::borrow(*event->event()));
    ++assignment->last;
  }
  assignment->own_batch.begin();
  assignment->keys = std::move(keys);
  return assignment;
}

}  // namespace

std::size_t Dispatcher::Member::events_for(std::chrono::nanoseconds time) const {
  if (profile.is_asynchronous) return 1;
  const std::size_t events = time_per_event == 0ns ? 1 : time / time_per_event;
  return std::max(events, profile.takes_batches ? most_events_per_assignment : 1);
}

// A quick member in another process gets a second assignment to hide the round trip.
bool Dispatcher::Member::has_capacity() const {
  const bool prefetches = profile.is_remote && !profile.is_asynchronous && time_per_event > 0ns &&
                          time_per_event < work_per_assignment;
  return !paused && open.size() < profile.concurrency * (prefetches ? 2 : 1);
}

Dispatcher::Dispatcher(Settings settings)
    : settings_(std::move(settings)),
      fencing_token_(settings_.epoch << epoch_shift),
      parking_(queues_, settings_.store,
               {[this](const Event& event, std::string& error)
                    REQUIRES(mutex_) { return std::string(key_of(event, error)); },
                [this](QueuedEvent& event) REQUIRES(mutex_) { release_from_batch(event); }}) {
  queues_.unclaimed_timeout = settings_.unclaimed_timeout;
}

void Dispatcher::set_leader(Subscriber* leader) {
  const MutexLock lock(mutex_);
  leader_ = leader;
  if (leader == nullptr) return;
  parking_.budget = leader->config().options.parked_bytes;
  regroup_by_key();
  on_members_changed();
}

// A new leader may have another key function, so the queues are made again.
void Dispatcher::regroup_by_key() {
  std::unordered_map<const KeyQueue*, std::string> old_keys;
  for (const KeyQueue* queue : queues_.parked) old_keys[queue] = queue->key;
  std::vector<QueuedEvent*> events = queues_.dissolve();
  // Where two keys become one, its parked events must still come before its others.
  std::ranges::stable_partition(events,
                                [](const QueuedEvent* event) { return event->parked_id != 0; });
  for (QueuedEvent* event : events) {
    std::string error;
    if (event->event() != nullptr) {
      queues_.relink(key_of(*event->event(), error), *event);
    } else {
      const std::optional<Event> stored = parking_.peek(*event);
      queues_.relink(stored ? key_of(*stored, error) : old_keys[event->queue], *event);
    }
    event->queue->assigned += event->is_taken ? 1 : 0;
    if (error.empty() || event->is_taken) continue;
    event->give_up(error);
    event->due = {};
  }
  for (const QueuedEvent* event : events) queues_.review(*event->queue, Clock::now());
}

void Dispatcher::adopt_store(const Settings& settings, bool after_crash) {
  const MutexLock lock(mutex_);
  queues_.unclaimed_timeout = settings.unclaimed_timeout;
  last_order_ += parking_.adopt(*settings.store, after_crash);
  fencing_token_ += settings.epoch << epoch_shift;
  assign(Clock::now());
}

void Dispatcher::restore_parked(bool after_crash) {
  const MutexLock lock(mutex_);
  last_order_ = parking_.restore(after_crash);
}

void Dispatcher::set_ordered(bool ordered) {
  const MutexLock lock(mutex_);
  settings_.ordered = ordered;
}

void Dispatcher::add_member(Executor& executor, MemberProfile profile) {
  const MutexLock lock(mutex_);
  members_.push_back({&executor, std::move(profile)});
  on_members_changed();
}

void Dispatcher::pause_member(const Executor& executor) {
  const MutexLock lock(mutex_);
  const auto member = std::ranges::find(members_, &executor, &Member::executor);
  if (member == members_.end() || std::exchange(member->paused, true)) return;
  assign(Clock::now());
}

void Dispatcher::remove_member(const Executor& executor, bool has_died) {
  const MutexLock lock(mutex_);
  const auto member = std::ranges::find(members_, &executor, &Member::executor);
  if (member == members_.end()) return;
  const auto now = Clock::now();
  const bool takes_more_than_others = std::ranges::any_of(members_, [&](const Member& other) {
    return other.profile.channels != member->profile.channels;
  });
  if (takes_more_than_others) queue_ranges(now);
  if (!member->open.empty()) ++fencing_token_;
  for (const OpenAssignment& open : member->open) {
    for (QueuedEvent* event : open.events) event->strikes += has_died ? 1 : 0;
    take_back(*member, open, now);
  }
  members_.erase(member);
  on_members_changed();
}

void Dispatcher::on_members_changed() {
  std::vector<std::vector<std::string>> channels;
  channels.reserve(members_.size());
  for (const Member& member : members_) channels.push_back(member.profile.channels);
  queues_.set_members(std::move(channels), Clock::now());
  assign(Clock::now());
  if (leader_ != nullptr) leader_->wake();
}

void Dispatcher::stop() {
  const MutexLock lock(mutex_);
  stopped_ = true;
}

bool Dispatcher::has_open_assignments(const Executor* executor) const {
  const MutexLock lock(mutex_);
  return std::ranges::any_of(members_, [&](const Member& member) {
    return (executor == nullptr || member.executor == executor) && !member.open.empty();
  });
}

bool Dispatcher::anyone_takes(std::string_view channel) const {
  const MutexLock lock(mutex_);
  return std::ranges::any_of(members_, [&](const Member& member) {
    return matches_any(member.profile.channels, channel);
  });
}

void Dispatcher::add(Batch& batch, std::size_t first, std::size_t last, bool leader_takes_all) {
  if (first == last) return;
  const MutexLock lock(mutex_);
  batch.references.fetch_add(1, std::memory_order_relaxed);
  ranges_.push_back({&batch, first, last});
  open_events_ += last - first;
  // The member that takes the others may have just left, and the sequential mode checks no channel.
  if (!leader_takes_all) queue_ranges(Clock::now());
  assign(Clock::now());
}

bool Dispatcher::wants_sequential() const {
  if (members_.empty()) return is_sequential_;
  const MemberProfile& profile = members_[0].profile;
  return members_.size() == 1 && members_[0].executor == &leader_->workers() &&
         profile.concurrency == 1 && !profile.is_asynchronous && !leader_->config().options.key &&
         parking_.event_count() == 0;
}

std::string_view Dispatcher::key_of(const Event& event, std::string& error) {
  if (!settings_.ordered && members_.size() > 1) return {};
  const SubscriberConfig& config = leader_->config();
  if (!config.options.key) return event.subject();
  try {
    return key_buffer_ = config.options.key(event);
  } catch (...) {
    // The leader's key function need not know a channel that only other members list.
    if (!matches_any(config.channels, event.type())) return event.subject();
    error = "the key function threw: " + current_failure().reason;
    return {};
  }
}

QueuedEvent& Dispatcher::queue_event(Batch& batch, std::size_t index) {
  const Event& event = batch.events[index];
  std::string error;
  QueuedEvent& queued = queues_.append(
      key_of(event, error), {.order = ++last_order_,
                             .batch = &batch,
                             .index = static_cast<std::uint32_t>(index),
                             .bytes = static_cast<std::uint32_t>(event.protobuf().size()),
                             .channel = queues_.audiences.id_of(event.type())});
  if (!error.empty()) queued.give_up(std::move(error));
  batch.references.store(batch.references.load(std::memory_order_relaxed) + 1,
                         std::memory_order_relaxed);
  ++open_events_;
  return queued;
}

void Dispatcher::queue_ranges(Deadline now) {
  if (leader_ == nullptr) return;
  // The sequential mode has at most one assignment, which is the start of the first range. It keeps
  // the keys of its events until it has been returned.
  OpenAssignment* running = nullptr;
  if (std::exchange(is_sequential_, false) && !members_.empty() && !members_[0].open.empty()) {
    running = &members_[0].open.front();
    running->assignment->recalled = true;
  }
  for (; !ranges_.empty(); ranges_.pop_front(), running = nullptr) {
    const auto [batch, first, last] = ranges_.front();
    open_events_ -= last - first;
    for (std::size_t i = first; i < last; ++i) {
      const bool is_running = running != nullptr && i < running->assignment->last;
      if (!is_running && batch->is_settled(i)) continue;
      QueuedEvent& event = queue_event(*batch, i);
      if (range_retry_ && range_retry_->index == i) {
        event.history = std::make_unique<FailureHistory>(std::move(range_retry_->history));
        event.due = range_retry_->due;
      }
      if (is_running) {
        event.is_taken = true;
        ++event.queue->assigned;
        ++assigned_events_;
        running->events.push_back(&event);
      }
      queues_.review(*event.queue, now);
    }
    range_retry_.reset();
    if (batch->references.fetch_sub(1, std::memory_order_release) == 1) leader_has_work_ = true;
  }
}

// On the way back to the sequential mode, new ranges wait until the queues of keys are empty.
void Dispatcher::assign(Deadline now) {
  if (leader_ == nullptr || stopped_) return;
  const bool is_wanted = wants_sequential();
  queues_.may_park = !is_wanted;
  if (!is_wanted) queue_ranges(now);
  is_sequential_ = is_wanted && queues_.empty();
  if (is_sequential_ != leader_->is_sequential()) {
    leader_->set_sequential(is_sequential_);
  }
  if (members_.empty()) return;
  if (is_sequential_) {
    assign_range(members_[0], now);
    return;
  }
  // One assignment for each member in turn, until none has both capacity and work.
  for (std::size_t idle = 0; idle < members_.size();) {
    turn_ = (turn_ + 1) % members_.size();
    idle = members_[turn_].has_capacity() && assign_keys(turn_, now) ? 0 : idle + 1;
  }
}

void Dispatcher::assign_range(Member& member, Deadline now) {
  if (ranges_.empty() || !member.has_capacity() || (range_retry_ && range_retry_->due > now))
    return;
  const Range& range = ranges_.front();
  auto assignment = std::make_shared<Assignment>();
  assignment->batch = range.batch;
  assignment->first = range.first;
  assignment->last = range.first + std::min(range.last - range.first, member.events_for(work_held));
  if (range_retry_) {
    assignment->histories[range_retry_->index] = range_retry_->history;
    assignment->last = std::max(assignment->last, range_retry_->index + 1);
  }
  start(member, {std::move(assignment)});
}

std::size_t Dispatcher::fair_share() const {
  std::size_t workers = 0;
  for (const Member& member : members_) workers += member.paused ? 0 : member.profile.concurrency;
  return (open_events_ + parking_.event_count() - assigned_events_) / workers + 1;
}

bool Dispatcher::assign_keys(std::size_t member_index, Deadline now) {
  Member& member = members_[member_index];
  const bool takes_one_key = member.profile.takes_batches && leader_->config().options.batch_by_key;
  const std::size_t limit =
      std::min({member.events_for(work_per_assignment), takes_one_key ? SIZE_MAX : fair_share(),
                most_events_per_assignment});
  // A member gets one suspect at a time, so that its death tells which event is to blame.
  const bool has_suspect = std::ranges::any_of(member.open, &OpenAssignment::has_suspect);
  OpenAssignment open;
  std::vector<std::uint32_t> keys;
  std::vector<KeyQueue*> passed_over;
  for (std::size_t bytes = 0; open.events.size() < limit && bytes < most_bytes_per_assignment &&
                              !open.has_suspect &&
                              passed_over.size() < most_events_per_assignment;) {
    KeyQueue* queue = queues_.take_ready(member_index);
    if (queue == nullptr) break;
    if (queue->head->strikes > 0 && (has_suspect || !open.events.empty())) {
      passed_over.push_back(queue);
      if (has_suspect) continue;
      break;
    }
    const auto key = static_cast<std::uint32_t>(keys.size());
    for (QueuedEvent* event = queue->head; event != nullptr && open.events.size() < limit &&
                                           bytes < most_bytes_per_assignment && !open.has_suspect;
         event = event->next) {
      if (event != queue->head &&
          (event->is_taken || event->event() == nullptr || event->strikes > 0 || event->due > now ||
           !queues_.member_takes(member_index, *event))) {
        break;
      }
      event->is_taken = true;
      ++queue->assigned;
      bytes += event->bytes;
      open.has_suspect = event->strikes > 0;
      open.events.push_back(event);
      keys.push_back(key);
    }
    if (takes_one_key) break;
  }
  for (KeyQueue* queue : passed_over) queues_.review(*queue, now);
  if (open.events.empty()) return false;
  open.assignment = make_assignment(open.events, std::move(keys));
  assigned_events_ += open.events.size();
  start(member, std::move(open));
  return true;
}

void Dispatcher::start(Member& member, OpenAssignment open) {
  const std::shared_ptr<Assignment> assignment = open.assignment;
  assignment->fencing_token = fencing_token_;
  assignment->permit = settings_.permit;
  assignment->on_done = [this, executor = member.executor](Assignment& done) {
    on_done(executor, done);
  };
  member.open.push_back(std::move(open));
  member.executor->start(assignment);
}

void Dispatcher::on_done(const Executor* executor, Assignment& assignment) {
  const MutexLock lock(mutex_);
  const auto member = std::ranges::find(members_, executor, &Member::executor);
  if (member == members_.end()) return;
  const auto open = std::ranges::find_if(
      member->open, [&](const OpenAssignment& any) { return any.assignment.get() == &assignment; });
  if (open == member->open.end()) return;
  const auto now = Clock::now();
  take_back(*member, *open, now);
  member->open.erase(open);
  assign(now);
  wake_leader();
}

void Dispatcher::take_back(Member& member, const OpenAssignment& open, Deadline now) {
  Assignment& assignment = *open.assignment;
  // A slow-down counts at once, and a speed-up by steps.
  if (assignment.time_per_event > 0ns) {
    member.time_per_event = std::max(assignment.time_per_event, member.time_per_event / 4);
  }
  if (open.events.empty()) {
    take_back_range(assignment);
    return;
  }
  for (auto& [index, retry] : assignment.retries) {
    QueuedEvent& event = *open.events[index - assignment.first];
    parking_.note_failure(retry.history.error);
    // An operator may have given up on it meanwhile.
    if (event.history && event.history->give_up) continue;
    event.history = std::make_unique<FailureHistory>(std::move(retry.history));
    event.due = deadline_after(retry.wait);
    event.strikes = 0;
    leader_has_work_ = true;
  }
  assigned_events_ -= open.events.size();
  for (std::size_t i = 0; i < open.events.size(); ++i) {
    QueuedEvent& event = *open.events[i];
    KeyQueue& queue = *event.queue;
    event.is_taken = false;
    if (assignment.batch->is_settled(assignment.first + i)) {
      if (event.parked_id != 0) parking_.forget(event);
      if (event.batch != nullptr) release_from_batch(event);
      queues_.remove(event);
    } else if (assignment.retries.contains(assignment.first + i)) {
      queue.head_changed = true;
    }
    --queue.assigned;
    queues_.review(queue, now);
  }
}

void Dispatcher::take_back_range(Assignment& assignment) {
  Range& range = ranges_.front();
  const std::size_t before = range.first;
  while (range.first < range.last && range.batch->is_settled(range.first)) ++range.first;
  open_events_ -= range.first - before;
  if (range_retry_ && range_retry_->index < range.first) range_retry_.reset();
  for (auto& [index, retry] : assignment.retries) {
    range_retry_ = {index, std::move(retry.history), deadline_after(retry.wait)};
    leader_has_work_ = true;
  }
  if (range.first < range.last) return;
  range.batch->references.fetch_sub(1, std::memory_order_release);
  ranges_.pop_front();
  leader_has_work_ = true;
}

void Dispatcher::release_from_batch(QueuedEvent& event) {
  Batch& batch = *std::exchange(event.batch, nullptr);
  batch.settle(event.index);
  --open_events_;
  const std::size_t references = batch.references.load(std::memory_order_relaxed) - 1;
  batch.references.store(references, std::memory_order_release);
  if (references == 0) leader_has_work_ = true;
}

void Dispatcher::wake_leader() {
  if (leader_ == nullptr || leader_->worker_feeds()) return;
  const bool needs_events = leader_is_sated_ && wanted_events() > 0;
  if (needs_events) leader_is_sated_ = false;
  const bool needs_store = parking_.has_work() && Clock::now() >= parking_resumes_at_;
  if (std::exchange(leader_has_work_, false) || needs_events || needs_store) leader_->wake();
}

std::size_t Dispatcher::wanted_events() const {
  std::size_t target = 0;
  for (const Member& member : members_) {
    if (member.paused || stopped_) continue;
    target += member.events_for(work_held) * member.profile.concurrency;
    // An idle worker has found every key taken or waiting, so the dispatcher must look further.
    if (!is_sequential_ && ranges_.empty() && member.has_capacity()) target += open_events_ + 1;
  }
  target = std::min(target, leader_->config().options.queue_events);
  return target - std::min(target, open_events_);
}

Dispatcher::Demand Dispatcher::tend(bool is_crowded) {
  const MutexLock lock(mutex_);
  if (leader_ == nullptr) return {};
  next_tend_ = no_deadline;
  if (range_retry_ || !is_sequential_ || parking_.has_work()) tend_keys(is_crowded);
  leader_has_work_ = false;
  const std::size_t wanted = wanted_events();
  leader_is_sated_ = wanted == 0;
  return {wanted, open_events_, next_tend_};
}

void Dispatcher::tend_keys(bool is_crowded) {
  queues_.release_due(Clock::now());
  if (queues_.may_park && is_crowded) queues_.park_all_waiting();
  if (parking_.has_work() && Clock::now() >= parking_resumes_at_) {
    assign(Clock::now());
    try {
      parking_.exchange(mutex_);
      parking_error_.clear();
    } catch (const Error& error) {
      parking_resumes_at_ = deadline_after(500ms);
      if (!leader_->halted() && std::exchange(parking_error_, error.what()) != error.what()) {
        log(*leader_->config().bus, LogLevel::warning,
            "consumer group {} cannot use its parked events for now: {}",
            quote(leader_->config().name), error.what());
      }
    }
  }
  const auto now = Clock::now();
  next_tend_ = queues_.release_due(now);
  assign(now);
  if (range_retry_ && range_retry_->due > now) next_tend_ = std::min(next_tend_, range_retry_->due);
  if (parking_.has_work()) next_tend_ = std::min(next_tend_, std::max(now, parking_resumes_at_));
}

void Dispatcher::flush_parking() {
  const MutexLock lock(mutex_);
  queues_.to_load.clear();
  if (parking_.has_work()) parking_.exchange(mutex_);
}

ParkingSummary Dispatcher::parking_summary() const {
  const MutexLock lock(mutex_);
  return parking_.summary();
}

std::vector<ParkedKey> Dispatcher::parked_keys() const {
  const MutexLock lock(mutex_);
  return parking_.list();
}

std::uint64_t Dispatcher::act_on_parked_key(std::string_view key, ParkedKeyAction action) {
  const MutexLock lock(mutex_);
  std::uint64_t events = 0;
  for (KeyQueue* queue : queues_.parked) {
    if (queue->key != key) continue;
    events += queue->parked;
    for (QueuedEvent* event = queue->head; event != queue->first_unparked; event = event->next) {
      if (action == ParkedKeyAction::dead_letter) {
        event->give_up(operator_reason(event->history ? event->history->error : ""));
      }
      // Since a change of the key function, events behind the head may have waits of their own.
      if (event != queue->head) event->due = {};
    }
    queues_.retry_now(*queue, Clock::now());
  }
  assign(Clock::now());
  if (leader_ != nullptr) leader_->wake();
  return events;
}

std::vector<Event> Dispatcher::take_parked_copies() {
  const MutexLock lock(mutex_);
  std::vector<Event> copies;
  for (QueuedEvent* event : queues_.dissolve()) {
    if (Parking::is_only_in_memory(*event)) copies.push_back(std::move(*event->copy));
    queues_.relink({}, *event);
  }
  return copies;
}

std::string operator_reason(std::string_view last_error) {
  return last_error.empty()
             ? "an operator gave up on the parked key"
             : fmt::format("an operator gave up on the parked key; it last failed with: {}",
                           last_error);
}

}  // namespace busway
