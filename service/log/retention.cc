#include "service/log/retention.h"

#include "service/log/relay.h"
#include "service/webhooks/delivery_records.h"
#include "service/webhooks/filter.h"

namespace busway::service {
namespace {

constexpr auto look_interval = 100ms;
constexpr auto sweep_interval = 5min;
constexpr std::uint64_t entries_per_round = 20'000;

std::uint64_t excess(std::uint64_t amount, std::uint64_t allowed) {
  return amount - std::min(amount, allowed);
}

class Retention final : public Job {
 public:
  Retention(const JobContext& place, const Tenant& tenant) : Job(place, tenant, retention_job) {}

 private:
  // A limit may have been raised, or someone may have changed the tenant's streams. A log that is
  // gone must not be made again here, where its Seq would start over beneath the other jobs.
  void begin(const Tenant& /*tenant*/) override {
    event_log->refresh();
    core.store->create_tenant(tenant_id, core.log_limit(tenant_id));
  }

  Deadline work(const Tenant& tenant) override {
    if (Clock::now() < next_look_) return next_look_;
    next_look_ = deadline_after(look_interval);
    if (Clock::now() >= next_sweep_) sweep();
    LogStats log = event_log->stats();
    if (std::exchange(seen_last_, log.last) != log.last) log = event_log->refresh();
    if (goal_ <= log.first) goal_ = choose_goal(log);
    if (goal_ <= log.first) return Deadline::max();
    if (trim(tenant, log.first) == goal_) next_look_ = {};
    return next_look_;
  }

  // Returns the first Seq to keep.
  std::uint64_t choose_goal(const LogStats& log) {
    // With room to spare, so that the intake seldom waits.
    std::uint64_t bytes =
        log.bytes > log.limit / 10 * 9 ? excess(log.bytes, log.limit / 20 * 17) : 0;
    std::uint64_t durable = excess(log.durable_events, core.options.max_durable_events);
    const Millis too_old = now_millis() - core.options.retention.count();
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

  // Returns how far it got.
  std::uint64_t trim(const Tenant& tenant, std::uint64_t first) {
    const ConfigSnapshotPtr view = core.config_cache.refresh();
    const Tenant* latest = view->with_id(tenant_id);
    if (latest == nullptr) return first;
    std::map<std::string, stored::Progress> jobs = progress_of(core, *latest);
    std::uint64_t settled = goal_;
    for (const auto& [id, webhook] : latest->webhooks) {
      for (const SequenceRange& range : ranges_owed(*webhook, jobs[id]))
        settled = std::min(settled, range.from);
    }
    if (settled < goal_ && latest->horizon < goal_) {
      stored::Horizon horizon;
      horizon.set_seq(goal_);
      core.config_cache.put(tenant.key_of("horizon", "log"), horizon);
    }
    settled = std::min(settled, jobs[relay_job].next());
    if (settled > first) event_log->store().trim(settled);
    event_log->refresh();
    return settled;
  }

  // Removes what a subscription left when a crash or a last attempt came between its deletion and
  // that.
  void sweep() {
    next_sweep_ = deadline_after(sweep_interval);
    std::set<std::string> names;
    for (const auto& [name, counts] : event_log->store().count_deliveries()) names.insert(name);
    for (const auto& [name, job] : progress_of(core, {tenant_id})) names.insert(name);
    const ConfigSnapshotPtr view = core.config_cache.refresh();
    const Tenant* tenant = view->with_id(tenant_id);
    for (const std::string& name : names) {
      if (tenant != nullptr && name != relay_job && name != retention_job &&
          !tenant->webhooks.contains(name)) {
        erase_remains(core, *tenant, name);
      }
    }
  }

  Deadline next_look_;
  Deadline next_sweep_ = deadline_after(30s);
  std::uint64_t seen_last_ = 0;
  std::uint64_t goal_ = 0;
  /// Nothing in the log is older.
  Millis oldest_logged_ = 0;
};

}  // namespace

std::shared_ptr<Job> make_retention(const JobContext& place, const Tenant& tenant) {
  return std::make_shared<Retention>(place, tenant);
}

}  // namespace busway::service
