#include "service/log/event_log.h"

#include <numeric>

namespace busway::service {
namespace {

constexpr std::size_t most_recent_bytes = 4 * mebibyte;
constexpr std::uint64_t near_the_end = 4096;
constexpr std::size_t bytes_per_batch = 2 * mebibyte;
constexpr auto longest_trusted_stats = 500ms;
constexpr auto longest_wait_for_space = 5s;

std::size_t bytes_of(std::span<const NewEntry> entries) {
  return std::transform_reduce(entries.begin(), entries.end(), std::size_t{0}, std::plus(),
                               [](const NewEntry& entry) { return entry->bytes().size(); });
}

}  // namespace

void EventLog::append(std::vector<NewEntry> entries, Done done) {
  const MutexLock lock(waiting_mutex_);
  waiting_.push_back({std::move(entries), std::move(done)});
  if (!std::exchange(writing_, true))
    writers_.add([self = shared_from_this()] { self->write_all(); });
}

std::vector<EventLog::Waiting> EventLog::take_batch() {
  const MutexLock lock(waiting_mutex_);
  std::vector<Waiting> batch;
  for (std::size_t bytes = 0; !waiting_.empty() && bytes < bytes_per_batch; waiting_.pop_front()) {
    bytes += bytes_of(waiting_.front().entries);
    batch.push_back(std::move(waiting_.front()));
  }
  return batch;
}

void EventLog::write_all() {
  std::vector<Waiting> batch = take_batch();
  try {
    write(batch);
  } catch (const std::exception&) {
    // The appends behind this batch fail too. Each would otherwise wait as long for the same error.
    MutexLock lock(waiting_mutex_);
    std::ranges::move(std::exchange(waiting_, {}), std::back_inserter(batch));
    lock.unlock();
    for (const Waiting& waiting : batch) waiting.done(std::current_exception(), {}, {});
  }
  // The next batch goes to the back of the pool's queue, so that tenants take turns.
  const MutexLock lock(waiting_mutex_);
  writing_ = !waiting_.empty();
  if (writing_) writers_.add([self = shared_from_this()] { self->write_all(); });
}

void EventLog::write(const std::vector<Waiting>& batch) {
  wait_for_space();
  full_until_ = {};
  std::vector<NewEntry> entries;
  for (const Waiting& waiting : batch)
    entries.insert(entries.end(), waiting.entries.begin(), waiting.entries.end());
  const std::vector<AppendResult> results = store_->append(entries);

  std::vector<EntryPtr> stored;
  MutexLock lock(mutex_);
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (results[i].status != Receipt::Status::stored) continue;
    entries[i]->seq = results[i].seq;
    stats_.bytes += stats_.stored_size(entries[i]->bytes().size());
    stats_.durable_events += entries[i]->has(Entry::durable) ? 1 : 0;
    stored.push_back(std::move(entries[i]));
  }
  lock.unlock();
  std::span<const AppendResult> rest = results;
  add_to_cache(stored);
  advance_to(std::ranges::max(results, {}, &AppendResult::seq).seq);
  for (const Waiting& waiting : batch) {
    waiting.done(nullptr, waiting.entries, rest.first(waiting.entries.size()));
    rest = rest.subspan(waiting.entries.size());
  }
}

void EventLog::wait_for_space() {
  const auto is_full = [&](const LogStats& log) {
    return log.bytes >= log.limit ||
           log.durable_events > max_durable_events_ + max_durable_events_ / 8;
  };
  {
    const MutexLock lock(mutex_);
    const bool is_known = refreshed_at_ > Clock::now() - longest_trusted_stats;
    if (is_known && !is_full(stats_)) return;
  }
  // The first append that finds the log full sets the deadline, and later ones share it. So a log
  // that stays full refuses at once, and holds no thread or memory that other tenants need.
  if (full_until_ == Deadline()) full_until_ = deadline_after(longest_wait_for_space);
  for (const CallContext context{full_until_};;) {
    const LogStats log = refresh();
    if (!is_full(log)) return;
    wake_watchers();
    if (!context.pause(20ms)) {
      fail(ErrorCode::full,
           "the tenant's log is at its limit, and its oldest events have yet to reach the bus or "
           "the overflow");
    }
  }
}

EventLog::Page EventLog::read(std::uint64_t from, PageSize size) {
  for (LogStats known = stats();;) {
    from = std::max(from, known.first);
    if (from > known.last) return {from};
    size.items = std::min<std::uint64_t>(size.items, known.last - from + 1);
    // Near the end of the log, the first reader fills the cache and the others wait for it.
    const bool is_recent = known.last - from < near_the_end;
    Page page{from, read_cached(from, size)};
    if (!page.entries.empty()) return page;
    std::unique_lock<std::mutex> filling(fill_mutex_, std::defer_lock);
    if (is_recent) filling.lock();
    page.entries = read_cached(from, size);
    if (page.entries.empty()) page.entries = store_->read(from, size);
    if (is_recent) add_to_cache(page.entries);
    if (!page.entries.empty()) return page;
    known = refresh();
    if (known.first <= from)
      fail(ErrorCode::unavailable, "the store did not give Seq {}, which it should have", from);
  }
}

std::uint64_t EventLog::first_logged_since(Millis time) {
  const LogStats log = stats();
  std::uint64_t low = std::max<std::uint64_t>(log.first, 1);
  for (std::uint64_t high = log.last + 1; low < high;) {
    const std::uint64_t middle = low + (high - low) / 2;
    const Page page = read(middle, {1, 1});
    // An entry that has just been trimmed counts as earlier.
    if (page.from > middle || page.entries.empty() || page.entries.front()->logged() < time) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

std::vector<EntryPtr> EventLog::read_cached(std::uint64_t from, PageSize size) const {
  std::vector<EntryPtr> entries;
  std::size_t bytes = 0;
  const MutexLock lock(mutex_);
  for (auto next = recent_.find(from);
       next != recent_.end() && next->first == from + entries.size() &&
       entries.size() < size.items && bytes < size.bytes;
       ++next) {
    bytes += next->second->bytes().size();
    entries.push_back(next->second);
  }
  return entries;
}

void EventLog::add_to_cache(std::span<const EntryPtr> entries) {
  const MutexLock lock(mutex_);
  for (const EntryPtr& entry : entries) {
    const std::size_t before = recent_.size();
    recent_.try_emplace(recent_.end(), entry->seq, entry);
    if (recent_.size() > before) recent_bytes_ += sizeof(Entry) + entry->bytes().size();
  }
  while (recent_bytes_ > most_recent_bytes) evict_oldest();
}

void EventLog::evict_oldest() {
  recent_bytes_ -= sizeof(Entry) + recent_.begin()->second->bytes().size();
  recent_.erase(recent_.begin());
}

LogStats EventLog::refresh() {
  const auto began = Clock::now();
  const LogStats fresh = store_->stats();
  MutexLock lock(mutex_);
  const bool has_grown = fresh.last > stats_.last;
  advance(fresh.last);
  if (refreshed_at_ < began) {
    const std::uint64_t last = stats_.last;
    stats_ = fresh;
    stats_.last = last;
    refreshed_at_ = began;
  }
  const LogStats known = stats_;
  lock.unlock();
  if (has_grown) wake_watchers();
  return known;
}

LogStats EventLog::stats() const {
  const MutexLock lock(mutex_);
  return stats_;
}

bool EventLog::was_refreshed_since(Clock::time_point time) const {
  const MutexLock lock(mutex_);
  return refreshed_at_ > time;
}

bool EventLog::is_nearly_full() const {
  const LogStats log = stats();
  return log.bytes > log.limit / 5 * 4 || log.durable_events >= max_durable_events_;
}

double EventLog::events_per_second() const {
  const MutexLock lock(mutex_);
  return rate_now(rate_);
}

void EventLog::advance(std::uint64_t last) {
  if (last <= stats_.last) return;
  if (refreshed_at_) add_to_rate(rate_, last - stats_.last);
  stats_.last = last;
}

void EventLog::advance_to(std::uint64_t last) {
  {
    const MutexLock lock(mutex_);
    if (last <= stats_.last) return;
    advance(last);
  }
  wake_watchers();
}

void EventLog::tick() {
  {
    const MutexLock lock(mutex_);
    while (!recent_.empty() && recent_.begin()->first <= last_at_tick_) evict_oldest();
    last_at_tick_ = stats_.last;
  }
  overflow_->drop_cache();
  wake_watchers();
  refresh();
}

void EventLog::watch(std::weak_ptr<Watcher> watcher) {
  const MutexLock lock(mutex_);
  watchers_.push_back(std::move(watcher));
}

void EventLog::wake_watchers() {
  std::vector<std::shared_ptr<Watcher>> living;
  {
    const MutexLock lock(mutex_);
    std::erase_if(watchers_,
                  [&](const auto& watcher) { return !living.emplace_back(watcher.lock()); });
  }
  for (const auto& watcher : living) {
    if (watcher) watcher->wake();
  }
}

void EventLog::update_deliveries(const std::string& subscription,
                                 std::span<const DeliveryRecord> added,
                                 std::span<const std::uint64_t> removed) {
  store_->update_deliveries(subscription, added, removed);
  if (added.size() <= removed.size()) return;
  const MutexLock lock(mutex_);
  for (const DeliveryRecord& record : added.subspan(removed.size()))
    stats_.delivery_bytes += stats_.stored_size(record.data.size());
}

}  // namespace busway::service
