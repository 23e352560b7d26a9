#include "service/jobs/log_retention.h"

#include "service/config/subscription_filter.h"
#include "service/jobs/relay_to_bus.h"

namespace busway::service {
namespace {

constexpr auto check_interval = 100ms;
constexpr auto sweep_interval = 5min;
constexpr std::uint64_t entries_per_round = 20'000;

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
        erase_subscription_data_(std::move(erase_subscription_data)) {}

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
    if (Clock::now() >= next_sweep_) sweep();
    LogStats log = event_log->stats();
    if (std::exchange(seen_last_, log.last) != log.last && event_log->is_nearly_full())
      log = event_log->refresh();
    if (goal_ <= log.first) goal_ = choose_goal(log);
    if (goal_ <= log.first) return Deadline::max();
    if (trim(tenant, log.first) == goal_) next_poll_ = {};
    return next_poll_;
  }

  // Returns the first Seq to keep.
  std::uint64_t choose_goal(const LogStats& log) {
    // Trimming starts at 90% of the limit and goes down to 85%, so that the intake seldom waits.
    std::uint64_t bytes =
        log.bytes > log.limit / 10 * 9 ? excess(log.bytes, log.limit / 20 * 17) : 0;
    std::uint64_t durable = excess(log.durable_events, max_durable_events_);
    const Millis too_old = now_millis() - max_age_.count();
    std::uint64_t goal = log.first;
    if (bytes == 0 && durable == 0 && oldest_logged_ > too_old) return goal;
    for (std::size_t count = 1; goal < log.first + entries_per_round;
         count = std::min<std::size_t>(count * 8, 1000)) {
      const EventLog::Page page = event_log->read(goal, {.items = count});
      if (page.entries.empty()) break;
      for (const EntryPtr& entry : page.entries) {
        oldest_logged_ = entry->logged();
        if (bytes == 0 && durable == 0 && oldest_logged_ > too_old) return entry->seq;
        bytes = excess(bytes, log.stored_size(entry->bytes().size()));
        durable = excess(durable, entry->has(Entry::durable) ? 1 : 0);
      }
      goal = page.next();
    }
    return goal;
  }

  // Trims toward `goal_` as far as the other jobs allow, and returns the Seq that it reached.
  std::uint64_t trim(const Tenant& tenant, std::uint64_t first) {
    const ConfigSnapshotPtr snapshot = config.refresh();
    const Tenant* latest = snapshot->with_id(tenant_id);
    if (latest == nullptr) return first;
    std::map<std::string, stored::Progress> jobs = progress_of(progress_store_, *latest);
    std::uint64_t settled = goal_;
    for (const auto& [id, webhook] : latest->webhooks) {
      for (const SequenceRange& range : backlog_ranges(*webhook, jobs[id]))
        settled = std::min(settled, range.from);
    }
    if (settled < goal_ && latest->retention_horizon < goal_) {
      stored::Horizon horizon;
      horizon.set_seq(goal_);
      config.put(tenant.key_of("horizon", "log"), horizon);
    }
    settled = std::min(settled, jobs[relay_job].next());
    if (settled > first) event_log->store().trim(settled);
    event_log->refresh();
    return settled;
  }

  // Removes the leftovers of deleted subscriptions. A crash during a deletion leaves some, and so
  // does an attempt that finishes after it.
  void sweep() {
    next_sweep_ = deadline_after(sweep_interval);
    std::set<std::string> names;
    for (const auto& [name, counts] : event_log->store().count_deliveries()) names.insert(name);
    for (const auto& [name, job] : progress_of(progress_store_, {tenant_id})) names.insert(name);
    const ConfigSnapshotPtr snapshot = config.refresh();
    const Tenant* tenant = snapshot->with_id(tenant_id);
    for (const std::string& name : names) {
      if (tenant != nullptr && name != relay_job && name != retention_job &&
          !tenant->webhooks.contains(name)) {
        erase_subscription_data_(*tenant, name);
      }
    }
  }

  KeyValueStore& progress_store_;
  TenantLogs& logs_;
  const std::chrono::milliseconds max_age_;
  const std::uint64_t max_durable_events_;
  const EraseSubscriptionData erase_subscription_data_;
  Deadline next_poll_;
  Deadline next_sweep_ = deadline_after(30s);
  std::uint64_t seen_last_ = 0;
  std::uint64_t goal_ = 0;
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
