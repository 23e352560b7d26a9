#include "bindings/inproc/member.h"

#include <algorithm>

#include "base/pattern.h"
#include "bindings/journal/backlog.h"
#include "bus/delivery/log.h"
#include "bus/encoding/encode.h"
#include "bus/event/event_access.h"

namespace busway::inproc {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_events_at_a_time = 1024;
// After this many events in a row, the leader pauses when less than a worthwhile batch is queued.
constexpr std::size_t events_in_a_row = 32;
constexpr std::size_t worthwhile_batch = 256;
// The pause doubles while each one gathers such a batch, since sleeping often is costly too. It
// stays well short of what a publisher needs to fill the queue.
constexpr std::chrono::nanoseconds shortest_pause = 30us;
constexpr std::chrono::nanoseconds longest_pause = 240us;
constexpr auto pause_per_queue_place = 15ns;

}  // namespace

Member::Member(SubscriberConfig config, std::shared_ptr<Router> router, bool journal_has_all)
    : Subscriber(std::move(config), router->dead_letter_queue(), /*drops_in_feed=*/journal_has_all),
      router_(std::move(router)),
      journal_has_all_(journal_has_all) {}

void Member::check_may_join(const ConsumerGroup& group) const {
  if (group.members.empty()) return;
  check_members_agree(config(), group.tenant, group.exclusive);
  // A journal keeps the events of a standby member's channels, and the queue cannot.
  if (group.exclusive && !journal_has_all_ &&
      group.leader()->config().channels != config().channels) {
    fail(ErrorCode::conflict,
         "in one process, the members of the exclusive consumer group {} must list the same "
         "channels",
         quote(config().name));
  }
}

std::shared_ptr<journal::Feed> Member::join_journal(
    ConsumerGroup& group, const std::shared_ptr<journal::Journal>& journal) {
  const journal::GroupPtr joined = journal->groups.join(config());
  group.dispatcher.set_ordered(joined->cursor.snapshot().ordered());
  if (group.journal_feed) return group.journal_feed;
  return std::make_shared<journal::Feed>(journal, joined, group.dispatcher, journal_has_all_);
}

void Member::add_journal(Router& router, ConsumerGroup& group,
                         const std::shared_ptr<journal::Journal>& journal) {
  const MutexLock joining(group.membership_mutex);
  for (Member* member : group.members) {
    std::shared_ptr<journal::Feed> feed = member->join_journal(group, journal);
    const Router::Lock lock = router.lock();
    group.journal_feed = std::move(feed);
    group.follow_members();
  }
  if (group.leader() != nullptr) group.leader()->wake();
}

void Member::attach(const std::shared_ptr<journal::Journal>& journal) {
  while (true) {
    Router::Lock lock = router_->lock();
    const std::shared_ptr<ConsumerGroup> group = router_->group_for(config());
    lock.unlock();
    const MutexLock joining(group->membership_mutex);
    lock.lock();
    // The group's last member may have left meanwhile.
    if (router_->group_for(config()) != group) continue;
    const bool is_first = group->members.empty();
    check_may_join(*group);
    if (journal) {
      lock.unlock();
      std::shared_ptr<journal::Feed> feed;
      try {
        feed = join_journal(*group, journal);
      } catch (const Error&) {
        lock.lock();
        router_->update_group(config().name, *group);
        throw;
      }
      lock.lock();
      group->journal_feed = std::move(feed);
    }
    group_ = group;
    group->members.push_back(this);
    lock.unlock();
    if (config().options.order)
      group->dispatcher.set_ordered(config().options.order == Order::by_key);
    if (is_first) group->dispatcher.set_leader(this);
    if (is_first || !group->exclusive) group->dispatcher.add_member(workers(), config().profile());
    leads_ = is_first;
    // Only now, so that no event comes before a member that takes it.
    lock.lock();
    router_->update_group(config().name, *group);
    Member* const leader = group->leader();
    lock.unlock();
    // The journal may have events for this member's channels.
    if (journal) leader->wake();
    return;
  }
}

void Member::pause() {
  group_->dispatcher.pause_member(workers());
  workers().recall();
}

void Member::feed() {
  if (halted() && !std::exchange(paused_, true)) pause();
  ConsumerGroup& group = *group_;
  const bool leads = leads_;
  const bool journal_needs_room =
      journal_feed_ != nullptr && (journal_feed_->is_crowded() || !journal_feed_->has_started());
  Dispatcher::Demand demand =
      leads ? group.dispatcher.tend(is_crowded_ || journal_needs_room) : Dispatcher::Demand();
  if (journal_feed_ != nullptr) feed_from_journal(demand);
  const std::size_t wanted = std::min(demand.events, max_events_at_a_time);
  Router::Lock lock = router_->lock();
  if (leads) release_settled_events();
  if (leads && journal_feed_ != group.journal_feed.get()) {
    journal_feed_ = group.journal_feed.get();
    return;
  }
  const bool is_crowded = group.events > group.max_events / 2 || group.bytes > group.max_bytes / 2;
  const bool became_crowded = !std::exchange(is_crowded_, is_crowded) && is_crowded;
  // The journal's events must not keep those of the queue waiting.
  if (must_not_wait() && (journal_feed_ == nullptr || wanted == 0 || group.queue.empty())) return;
  if (journal_feed_ == nullptr && demand.open == 0 && should_let_queue_fill(wanted)) {
    let_queue_fill(lock);
  } else if (wanted > 0 && !group.queue.empty()) {
    TakenEvents& taken = take_events(wanted);
    lock.unlock();
    taken.fill_batch();
    taken.dispatched = true;
    group.dispatcher.add(taken.batch, 0, taken.batch.events.size());
  } else if (!std::exchange(woken_, false) && !became_crowded && demand.next_tend != Deadline()) {
    sleep(lock, demand.next_tend, /*until_event=*/wanted > 0);
  }
}

void Member::feed_from_journal(Dispatcher::Demand& demand) {
  const bool had_started = journal_feed_->has_started();
  demand.next_tend = std::min(demand.next_tend, journal_feed_->step(*this, demand));
  if (!had_started) demand.events = 0;
}

std::shared_ptr<journal::Feed> Member::journal_feed() const {
  const Router::Lock lock = router_->lock();
  return group_->journal_feed;
}

// A leader that keeps up with a fast publisher would take events one or two at a time, and the two
// would spend their time passing the lock's cache line back and forth.
bool Member::should_let_queue_fill(std::size_t wanted) {
  if (taken_since_pause_ < events_in_a_row ||
      group_->events - group_->taken_events >= worthwhile_batch || wanted < worthwhile_batch ||
      group_->max_events < 16 * worthwhile_batch) {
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
      std::min<std::size_t>(group_->max_events, longest_pause / pause_per_queue_place);
  pause_ = group_->events - group_->taken_events < worthwhile_batch
               ? 0ns
               : std::min(2 * std::max(pause_, shortest_pause),
                          std::int64_t(places) * pause_per_queue_place);
}

TakenEvents& Member::take_events(std::size_t max_events) {
  ConsumerGroup& group = *group_;
  if (group.spare.empty()) group.spare.emplace_back();
  group.taken.splice(group.taken.end(), group.spare, group.spare.begin());
  TakenEvents& taken = group.taken.back();
  do {
    const std::size_t events = taken.segments.emplace_back(group.queue.take(max_events)).events;
    max_events -= events;
    group.taken_events += events;
    taken_since_pause_ += events;
  } while (max_events > 0 && !group.queue.empty());
  return taken;
}

void Member::sleep(Router::Lock& lock, Deadline deadline, bool until_event) {
  if (until_event) group_->sleeper = std::static_pointer_cast<Member>(shared_from_this());
  asleep_ = true;
  const auto start = Clock::now();
  if (deadline == no_deadline) {
    wake_.wait(lock);
  } else {
    wake_.wait_until(lock, deadline);
  }
  asleep_ = woken_ = false;
  // Short sleeps do not end a row of events, as when the publisher and this member share a core.
  if (Clock::now() - start > 2 * shortest_pause) taken_since_pause_ = 0;
  pause_ = 0ns;
  if (until_event) group_->sleeper.reset();
  if (std::exchange(chosen_to_wake_, false)) router_->continue_waking(lock);
}

void Member::release_settled_events() {
  ConsumerGroup& group = *group_;
  for (auto entry = group.taken.begin(); entry != group.taken.end();) {
    const auto taken = entry++;
    if (taken->batch.in_use()) continue;
    for (Segment& segment : taken->segments) {
      group.taken_events -= segment.events;
      router_->release(group, segment);
    }
    taken->segments.clear();
    taken->dispatched = false;
    group.spare.splice(group.spare.begin(), group.taken, taken);
  }
  router_->announce_progress();
}

void Member::leave() {
  ConsumerGroup& group = *group_;
  pause();
  std::vector<Event> unhandled;
  // It keeps the journal open until the dead letters below are dealt with.
  std::shared_ptr<journal::Feed> feed;
  {
    const MutexLock leaving(group.membership_mutex);
    feed = journal_feed();
    const bool ends_feed = feed && group.members.size() == 1;
    const std::uint64_t left_in_journal = ends_feed ? feed->unfinished() : 0;
    // Before the group leaves the router, after which a new member could start another feed.
    if (ends_feed) group.batches_of_ended_feed = feed->finish();
    Router::Lock lock = router_->lock();
    std::erase(group.members, this);
    router_->update_group(config().name, group);
    if (ends_feed) group.journal_feed.reset();
    Member* const next_leader = group.leader();
    lock.unlock();
    // In this order, the dispatcher of an exclusive group never leaves the sequential mode.
    group.dispatcher.remove_member(workers(), /*has_died=*/false);
    if (leads_) group.dispatcher.set_leader(next_leader);
    if (next_leader == nullptr) {
      unhandled = take_unhandled();
    } else if (leads_) {
      if (group.exclusive)
        group.dispatcher.add_member(next_leader->workers(), next_leader->config().profile());
      next_leader->leads_ = true;
    }
    if (next_leader != nullptr) next_leader->wake();
    lock.lock();
    left_unhandled_ = unhandled.size() + left_in_journal;
  }
  // Without a consumer group, nobody could ever be given them again.
  if (config().named() && !unhandled.empty()) keep_as_dead_letters(std::move(unhandled));
  if (!config().named()) remove_own_dead_letters();
  feed.reset();
  const Router::Lock lock = router_->lock();
  has_left_ = true;
  router_->announce_progress();
}

void Member::remove_own_dead_letters() {
  DeadLetterStore& store = router_->dead_letter_queue().store();
  try {
    while (const auto dead_letter = store.next(0, config().name)) store.remove(*dead_letter);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // A journal removes them at its next start.
  }
}

std::vector<Event> Member::take_unhandled() {
  std::vector<Event> events = group_->dispatcher.take_parked_copies();
  const Router::Lock lock = router_->lock();
  for (const TakenEvents& taken : group_->taken) {
    for (std::size_t i = 0; i < taken.batch.events.size(); ++i) {
      if (!taken.batch.is_settled(i)) events.push_back(taken.batch.events[i]);
    }
  }
  while (!group_->queue.empty()) {
    Segment segment = group_->queue.take(1);
    events.push_back(owned_copy(EventAccess::view(segment.pop())));
  }
  return events;
}

void Member::keep_as_dead_letters(std::vector<Event> unhandled) {
  log(*config().bus, LogLevel::warning,
      "subscriber {} ended; its {} unhandled events become dead letters", quote(config().name),
      unhandled.size());
  const Time now = Time::now();
  for (std::size_t kept = 0; kept < unhandled.size(); ++kept) {
    try {
      router_->dead_letter_queue().add_without_logging(
          {.event = std::move(unhandled[kept]),
           .subscriber = config().name,
           .reason = "the subscriber ended before it had handled the event",
           .first_failure = now,
           .last_failure = now});
    } catch (const Error& error) {
      log(*config().bus, LogLevel::error, "subscriber {} ended, and {} of its events are lost: {}",
          quote(config().name), unhandled.size() - kept, error.what());
      return;
    }
  }
}

void Member::wake() {
  const Router::Lock lock = router_->lock();
  woken_ = true;
  notify();
}

bool Member::wait_caught_up(Deadline deadline, bool with_other_buses) {
  const std::shared_ptr<journal::Feed> feed = journal_feed();
  const std::optional<std::uint64_t> sequence =
      feed ? feed->sequence_to_await(deadline, with_other_buses) : 0;
  if (!sequence) return false;
  Router::Lock lock = router_->lock();
  group_->queue.seal();
  const auto start = Clock::now();
  // Parked events that are on disk need not keep a bus from closing.
  const bool awaits_parked = with_other_buses || !feed || !config().named();
  const auto is_behind = [&] {
    return group_->oldest() <= start || (feed && !feed->has_settled(*sequence)) ||
           (awaits_parked && group_->dispatcher.parked_events() > 0);
  };
  while (left_unhandled_ ? !has_left_ : is_behind()) {
    if (Clock::now() >= deadline) return false;
    router_->wait_for_progress(lock, deadline);
  }
  return true;
}

void Member::finish_accepted(Deadline deadline) {
  Router::Lock lock = router_->lock();
  if (left_unhandled_ || std::ranges::count(group_->members, this) == 0) return;
  leaving_ = true;
  router_->update_group(config().name, *group_);
  const bool others_take_over = std::ranges::all_of(config().channels, [&](const std::string& own) {
    return std::ranges::any_of(group_->channels,
                               [&](const auto& other) { return covers(other, own); });
  });
  lock.unlock();
  if (!others_take_over) {
    wait_caught_up(deadline, /*with_other_buses=*/false);
    return;
  }
  pause();
  while (workers().is_busy() && Clock::now() < deadline) std::this_thread::sleep_for(1ms);
}

// While every member has halted and none has left, the leader counts for the whole group.
std::uint64_t Member::unfinished() {
  Router::Lock lock = router_->lock();
  if (left_unhandled_) return *left_unhandled_;
  if (group_->leader() == this && std::ranges::all_of(group_->members, &Member::halted)) {
    const std::uint64_t queued = group_->unsettled();
    const std::shared_ptr<journal::Feed> feed = group_->journal_feed;
    lock.unlock();
    return queued + (feed ? feed->unfinished() : group_->dispatcher.parked_events());
  }
  return !std::ranges::all_of(group_->members, &Member::halted) && workers().is_busy() ? 1 : 0;
}

void Member::report(SubscriberStats& stats) { report_backlog(stats, journal::blocks_for_count); }

bool Member::estimate(SubscriberStats& stats) {
  try {
    report_backlog(stats, journal::blocks_for_estimate);
    return true;
  } catch (const Error&) {
    return false;
  }
}

void Member::report_backlog(SubscriberStats& stats, std::size_t most_blocks) {
  const ParkingSummary parked = group_->dispatcher.parking_summary();
  Router::Lock lock = router_->lock();
  if (left_unhandled_) return;
  stats.parked_keys = parked.keys;
  stats.parked_events = parked.events;
  stats.last_error = parked.last_error;
  stats.backlog = group_->unsettled() + parked.events;
  if (group_->unsettled() > 0) stats.oldest_age = Clock::now() - group_->oldest();
  const std::shared_ptr<journal::Feed> feed = group_->journal_feed;
  lock.unlock();
  if (feed) feed->report(stats, most_blocks);
}

}  // namespace busway::inproc
