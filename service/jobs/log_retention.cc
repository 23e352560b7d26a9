#include "service/jobs/log_retention.h"

#include "service/jobs/overflow_writer.h"
#include "service/jobs/relay_to_bus.h"

namespace busway::service {
namespace {

constexpr auto check_interval = 100ms;
constexpr auto sweep_interval = 5min;
constexpr auto history_trim_interval = 10s;
constexpr auto release_interval = 500ms;
constexpr PageSize most_per_round{20'000, 8 * mebibyte};

std::uint64_t excess(std::uint64_t amount, std::uint64_t allowed) {
  return amount - std::min(amount, allowed);
}

class Retention final : public Job {
 public:
  Retention(const JobContext& context, const Tenant& tenant, TenantLogs& logs,
            const ServiceOptions& options, EraseSubscriptionData erase_subscription_data)
      : Job(context, tenant, retention_job),
        progress_store_(context.progress_store),
        logs_(logs),
        max_age_(options.retention),
        max_durable_events_(options.max_durable_events),
        erase_subscription_data_(std::move(erase_subscription_data)),
        overflow_writer_(config, event_log->overflow(), tenant_id, logger) {}

 private:
  // Provisions the tenant again, since a limit may have been raised or someone may have changed its
  // streams. The refresh throws if the log is gone. It must not be created again here, because its
  // Seq would restart while the other jobs are running.
  void begin(const Tenant& /*tenant*/) override {
    event_log->refresh();
    logs_.provision(tenant_id);
  }

  Deadline work(const Tenant& tenant) override {
    if (Clock::now() < next_poll_) return next_poll_;
    next_poll_ = deadline_after(check_interval);
    rest_until(next_poll_);
    if (Clock::now() >= next_sweep_) sweep(tenant.overflow != nullptr);
    // This comes first, because a trim may need the space that it frees.
    if (tenant.overflow && !overflow_writer_.is_empty() && Clock::now() >= next_release_) {
      read_progress();
      next_release_ =
          overflow_writer_.maintain(jobs_) ? next_poll_ : deadline_after(release_interval);
    }
    LogStats log = event_log->stats();
    trim_history(log);
    // The estimate lacks the bytes that other nodes have appended.
    if (std::exchange(seen_last_, log.last) != log.last && event_log->is_nearly_full())
      log = event_log->refresh();
    if (!is_trim_due(log))
      return tenant.overflow && !overflow_writer_.is_empty() ? next_release_ : no_deadline;
    if (trim(log)) next_poll_ = {};
    return next_poll_;
  }

  // A trim of the log is followed by two of the history, since JetStream keeps it a little longer.
  void trim_history(const LogStats& log) {
    if (std::exchange(seen_first_, log.first) != log.first) history_trims_left_ = 2;
    if (history_trims_left_ == 0 || Clock::now() < next_history_trim_) return;
    --history_trims_left_;
    next_history_trim_ = deadline_after(history_trim_interval);
    event_log->history().trim();
  }

  // Trimming starts at 90% of the limit and goes down to 85%, so that the intake seldom waits.
  [[nodiscard]] std::uint64_t excess_bytes(const LogStats& log) const {
    return is_shrinking_ ? excess(log.bytes, log.limit / 20 * 17) : 0;
  }

  bool is_trim_due(const LogStats& log) {
    is_shrinking_ = log.bytes > log.limit / 10 * 9 || excess_bytes(log) > 0;
    if (log.first > log.last) return false;
    if (is_shrinking_ || log.durable_events > max_durable_events_) return true;
    // Events that expire while they are owed are collected for a while, to compress well together.
    const auto delay = was_owed_ ? max_age_ / 64 : 0ms;
    return oldest_logged_ <= now_millis() - (max_age_ + delay).count();
  }

  // The oldest entries that are beyond a limit, up to the Seq `end`.
  std::vector<EntryPtr> choose_entries(const LogStats& log, std::uint64_t end) {
    std::uint64_t bytes = excess_bytes(log);
    std::uint64_t durable = excess(log.durable_events, max_durable_events_);
    const Millis too_old = now_millis() - max_age_.count();
    std::vector<EntryPtr> chosen;
    std::size_t chosen_bytes = 0;
    for (std::uint64_t next = log.first, count = 1;
         chosen.size() < most_per_round.items && chosen_bytes < most_per_round.bytes;
         count = std::min<std::uint64_t>(count * 8, 1000)) {
      const EventLog::Page page = event_log->read(next, {.items = count});
      if (page.entries.empty()) break;
      for (const EntryPtr& entry : page.entries) {
        oldest_logged_ = entry->logged();
        if (entry->seq >= end || (bytes == 0 && durable == 0 && oldest_logged_ > too_old))
          return chosen;
        bytes = excess(bytes, log.stored_size(entry->bytes().size()));
        durable = excess(durable, entry->has(Entry::durable) ? 1 : 0);
        chosen_bytes += entry->bytes().size();
        chosen.push_back(entry);
      }
      next = page.next();
    }
    return chosen;
  }

  // Returns whether it trimmed anything.
  bool trim(const LogStats& log) {
    read_progress();
    const std::vector<EntryPtr> entries = choose_entries(log, jobs_[relay_job].next());
    if (entries.empty()) return false;
    const std::uint64_t end = entries.back()->seq + 1;
    // A replay that `preserve` does not see will see this, and report the gap. A subscription whose
    // `read_before` it does not see will see this, and wait for the trim.
    progress.set_next(std::max(progress.next(), end));
    save(0ms);
    read_progress();
    was_owed_ = overflow_writer_.preserve(entries, jobs_);
    event_log->store().trim(end);
    event_log->refresh();
    return true;
  }

  void read_progress() {
    for (const Record& record : progress_store_.changed_since(progress_revision_, tenant_id)) {
      auto job = decode<stored::Progress>(record.value);
      // Only the position is kept, because a job's recent successes take much more memory.
      stored::Progress& position = jobs_[record.key.substr(tenant_id.size() + 1)];
      position.set_next(job.next());
      position.set_read_before(job.read_before());
      position.set_replay(job.replay());
      position.set_replay_next(job.replay_next());
      progress_revision_ = record.revision;
    }
  }

  // Removes the leftovers of deleted subscriptions. A crash during a deletion leaves some, and so
  // does an attempt that finishes after it.
  void sweep(bool has_overflow) {
    next_sweep_ = deadline_after(sweep_interval);
    std::set<std::string> names;
    for (const auto& [name, counts] : event_log->store().count_deliveries()) names.insert(name);
    for (const auto& [name, job] : progress_of(progress_store_, {tenant_id})) names.insert(name);
    if (has_overflow) {
      for (const auto& [name, gaps] : event_log->overflow().all_gaps()) names.insert(name);
    }
    for (const auto& [name, job] : jobs_) names.insert(name);
    const ConfigSnapshotPtr snapshot = config.refresh();
    const Tenant* tenant = snapshot->with_id(tenant_id);
    for (const std::string& name : names) {
      if (tenant != nullptr && name != relay_job && name != retention_job &&
          !tenant->webhooks.contains(name)) {
        erase_subscription_data_(*tenant, name);
        jobs_.erase(name);
      }
    }
  }

  KeyValueStore& progress_store_;
  TenantLogs& logs_;
  const std::chrono::milliseconds max_age_;
  const std::uint64_t max_durable_events_;
  const EraseSubscriptionData erase_subscription_data_;
  OverflowWriter overflow_writer_;
  JobProgress jobs_;
  std::uint64_t progress_revision_ = 0;
  Deadline next_poll_;
  Deadline next_release_;
  Deadline next_sweep_ = deadline_after(30s);
  Deadline next_history_trim_;
  int history_trims_left_ = 0;
  std::uint64_t seen_first_ = 1;
  std::uint64_t seen_last_ = 0;
  bool is_shrinking_ = false;
  /// Whether the last trim had an event that a subscription was owed.
  bool was_owed_ = false;
  /// Nothing in the log is older.
  Millis oldest_logged_ = 0;
};

}  // namespace

std::shared_ptr<Job> make_retention(const JobContext& context, const Tenant& tenant,
                                    TenantLogs& logs, const ServiceOptions& options,
                                    EraseSubscriptionData erase_subscription_data) {
  return std::make_shared<Retention>(context, tenant, logs, options,
                                     std::move(erase_subscription_data));
}

}  // namespace busway::service
