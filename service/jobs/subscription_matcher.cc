#include "service/jobs/subscription_matcher.h"

#include "base/pattern.h"

namespace busway::service {
namespace {

constexpr std::size_t most_ranges = 64;
constexpr auto periodic_wake_interval = 2000ms;
// Each idle job that is woken may write its position, so only this many are woken at a time.
constexpr std::size_t idle_jobs_per_interval = 50;
// In pointers. An entry of the cache costs about as much as 16.
constexpr std::size_t most_cache_cost = 100'000;

// This ignores the role and which filter is in force. The job checks those.
bool may_match(const Webhook& webhook, const Event& event) {
  return std::ranges::any_of(webhook.filters(), [&](const Webhook::Filter& filter) {
    const auto is_match = [&](const std::string& type) { return matches(type, event.type()); };
    return (filter.sources().empty() || std::ranges::count(filter.sources(), event.source()) > 0) &&
           (filter.types().empty() || std::ranges::any_of(filter.types(), is_match));
  });
}

bool names_exact_channels(const Webhook& webhook) {
  return std::ranges::all_of(webhook.filters(), [](const Webhook::Filter& filter) {
    return !filter.types().empty() && std::ranges::none_of(filter.types(), has_wildcard);
  });
}

}  // namespace

void SubscriptionMatcher::Member::note(Range range) {
  if (!matched.empty() && (matched.back().end >= range.from || matched.size() >= most_ranges)) {
    matched.back().end = range.end;
  } else {
    matched.push_back(range);
  }
}

void SubscriptionMatcher::add(const std::string& subscription, std::weak_ptr<Task> job) {
  {
    const MutexLock lock(mutex_);
    Member& member = members_[subscription];
    member.job = std::move(job);
    member.matched = {{0, scanned_}};
    indexed_.reset();
  }
  wake();
}

std::uint64_t SubscriptionMatcher::skip_unmatched(const std::string& subscription,
                                                  std::uint64_t from) {
  const MutexLock lock(mutex_);
  const auto found = members_.find(subscription);
  if (found == members_.end()) return from;
  std::vector<Range>& matched = found->second.matched;
  std::erase_if(matched, [&](const Range& range) { return range.end <= from; });
  return std::max(from, matched.empty() ? scanned_ : matched.front().from);
}

Deadline SubscriptionMatcher::step() {
  Deadline next = no_deadline;
  try {
    if (scan()) next = {};
  } catch (const std::exception&) {
    // The jobs read for themselves, and report the failure.
    const MutexLock lock(mutex_);
    for (auto& [id, member] : members_) plan_to_wake(member);
    next = deadline_after(500ms);
    rest_until(next);
  }
  std::vector<std::shared_ptr<Task>> jobs;
  MutexLock lock(mutex_);
  if (Clock::now() >= next_periodic_wake_) plan_periodic_wakes();
  for (Member* member : std::exchange(to_wake_, {})) {
    member->must_wake = false;
    if (std::shared_ptr<Task> job = member->job.lock()) jobs.push_back(std::move(job));
  }
  lock.unlock();
  for (const std::shared_ptr<Task>& job : jobs) job->wake();
  return next;
}

bool SubscriptionMatcher::scan() {
  LogStats log = event_log_->stats();
  if (log.limit == 0) log = event_log_->refresh();
  // This has every change of configuration that was confirmed before `log.last` was logged.
  const ConfigSnapshotPtr snapshot = config_.current();
  MutexLock lock(mutex_);
  EventLog::Page page{scanned_ == 0 ? log.last + 1 : scanned_};
  lock.unlock();
  if (page.from <= log.last)
    page = event_log_->read(page.from,
                            {.items = std::min(log.last - page.from + 1, PageSize().items)});
  lock.lock();
  if (snapshot != indexed_) index(snapshot);
  if (page.from > scanned_) note_for_all({scanned_, page.from});
  for (const EntryPtr& entry : page.entries) {
    for (Member* member : members_for(entry->event())) {
      member->note({entry->seq, entry->seq + 1});
      plan_to_wake(*member);
    }
  }
  scanned_ = page.next();
  return scanned_ <= log.last;
}

void SubscriptionMatcher::index(const ConfigSnapshotPtr& snapshot) {
  const Tenant* tenant = snapshot->with_id(tenant_id);
  const ConfigSnapshotPtr before = std::exchange(indexed_, snapshot);
  if (before && before->with_id(tenant_id) == tenant) return;
  by_channel_.clear();
  unindexed_.clear();
  named_sources_.clear();
  cache_.clear();
  cache_cost_ = 0;
  std::erase_if(members_, [](const auto& entry) { return entry.second.job.expired(); });
  for (auto& [id, member] : members_) {
    const Webhook* webhook = tenant == nullptr ? nullptr : find_in(tenant->webhooks, id);
    if (webhook != member.webhook.get()) {
      member.webhook = webhook == nullptr ? nullptr : tenant->webhooks.at(id);
      member.matched = {{0, scanned_}};
      plan_to_wake(member);
    }
    const bool is_exact = webhook != nullptr && names_exact_channels(*webhook);
    if (!is_exact) unindexed_.push_back(&member);
    if (webhook == nullptr) continue;
    for (const Webhook::Filter& filter : webhook->filters()) {
      named_sources_.insert(filter.sources().begin(), filter.sources().end());
      if (!is_exact) continue;
      for (const std::string& channel : filter.types()) by_channel_[channel].push_back(&member);
    }
  }
}

const SubscriptionMatcher::Members& SubscriptionMatcher::members_for(const Event& event) {
  cache_key_ = event.type();
  // All the sources that no filter names give the same result.
  if (named_sources_.contains(event.source())) cache_key_.append("\n").append(event.source());
  if (const auto found = cache_.find(cache_key_); found != cache_.end()) return found->second;
  Members members = unindexed_;
  if (const auto exact = by_channel_.find(event.type()); exact != by_channel_.end())
    members.insert(members.end(), exact->second.begin(), exact->second.end());
  std::erase_if(members, [&](const Member* member) {
    return member->webhook && !may_match(*member->webhook, event);
  });
  members.shrink_to_fit();
  if (cache_cost_ > most_cache_cost) {
    cache_.clear();
    cache_cost_ = 0;
  }
  cache_cost_ += 16 + members.size();
  return cache_[cache_key_] = std::move(members);
}

void SubscriptionMatcher::note_for_all(Range range) {
  for (auto& [id, member] : members_) {
    member.note(range);
    plan_to_wake(member);
  }
}

void SubscriptionMatcher::plan_to_wake(Member& member) {
  if (!std::exchange(member.must_wake, true)) to_wake_.push_back(&member);
}

// The log's tick causes a step about as often as this is due.
void SubscriptionMatcher::plan_periodic_wakes() {
  next_periodic_wake_ = deadline_after(periodic_wake_interval - 100ms);
  for (auto& [id, member] : members_) {
    if (!member.matched.empty()) plan_to_wake(member);
  }
  auto next = members_.upper_bound(last_idle_woken_);
  for (std::size_t left = std::min(idle_jobs_per_interval, members_.size()); left > 0;
       --left, ++next) {
    if (next == members_.end()) next = members_.begin();
    plan_to_wake(next->second);
    last_idle_woken_ = next->first;
  }
}

}  // namespace busway::service
