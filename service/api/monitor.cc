#include "service/api/monitor.h"

#include "service/config/subscription_filter.h"

namespace busway::service {
namespace {

// Counts the events that have had no attempt into the report. Returns their lowest Seq, or 0.
std::uint64_t count_unattempted(const BacklogIndex& backlog_index,
                                const TenantReport& tenant_report, SubscriptionReport& report) {
  const Webhook& webhook = *report.webhook;
  std::uint64_t first = 0;
  for (const SequenceRange& range : backlog_ranges(webhook, report.progress)) {
    for (int i = 0; i < webhook.filters_size(); ++i) {
      const Filter& filter = range.replay == 0 ? webhook.filters(i) : current_filter(webhook);
      const std::uint64_t from = i == 0 ? 0 : webhook.filters(i).from_seq();
      const std::uint64_t end = i + 1 < webhook.filters_size() ? webhook.filters(i + 1).from_seq()
                                                               : SequenceRange::endless;
      const BacklogIndex::Matches matched = backlog_index.count(
          std::max(from, range.from), std::min({end, range.end, tenant_report.log.last + 1}),
          [&](std::string_view type, std::string_view source) {
            return matches_filter(*tenant_report.tenant, webhook, filter, {type, source});
          });
      report.unattempted += matched.count;
      if (matched.count > 0 && (first == 0 || matched.first < first)) first = matched.first;
    }
  }
  return first;
}

Millis oldest_of(EventLog& event_log, const SubscriptionReport& report,
                 std::uint64_t first_unattempted) {
  std::vector<Millis> times;
  if (report.overflow.oldest != 0) times.push_back(report.overflow.oldest);
  if (first_unattempted != 0) {
    for (const EntryPtr& entry : event_log.read(first_unattempted, {.items = 1}).entries)
      times.push_back(entry->logged());
  }
  if (report.count(DeliveryState::queued) > 0) {
    for (const DeliveryRecord& record :
         event_log.store().deliveries({report.webhook->id()}, {.items = 1})) {
      times.push_back(
          Entry(record.seq, decode<stored::DeliveryRecord>(record.data).entry()).logged());
    }
  }
  return times.empty() ? 0 : std::ranges::min(times);
}

void measure_overflow(Overflow& overflow, TenantReport& tenant_report) {
  BacklogStarts starts;
  for (const SubscriptionReport& report : tenant_report.subscriptions)
    starts[report.webhook->id()] = backlog_start(*report.webhook, report.progress);
  std::map<std::string, stored::Gaps> gaps;
  if (tenant_report.tenant->overflow) {
    overflow.refresh();
    gaps = overflow.all_gaps();
  }
  const OverflowUsage usage = overflow.measure(starts);
  tenant_report.overflow_bytes = usage.bytes;
  for (SubscriptionReport& report : tenant_report.subscriptions) {
    report.overflow = usage.shares.at(report.webhook->id());
    report.skipped = gaps[report.webhook->id()].events();
  }
}

}  // namespace

std::shared_ptr<Monitor::TenantIndex> Monitor::index_for(const Tenant& tenant) {
  const ConfigSnapshotPtr snapshot = config_.current();
  const MutexLock lock(mutex_);
  if (indexes_.size() > snapshot->registrations().size()) {
    std::erase_if(indexes_,
                  [&](const auto& index) { return snapshot->with_id(index.first) == nullptr; });
  }
  std::shared_ptr<TenantIndex>& index = indexes_[tenant.id];
  return index ? index : index = std::make_shared<TenantIndex>();
}

TenantReport Monitor::measure(const Tenant& tenant, Deadline deadline) {
  const std::shared_ptr<EventLog> event_log = logs_.of(tenant);
  TenantReport tenant_report{&tenant, event_log->refresh(), event_log->events_per_second(),
                             event_log->overflow().budget};
  if (tenant.webhooks.empty()) return tenant_report;
  std::map<std::string, stored::Progress> jobs = progress_of(progress_store_, tenant);
  DeliveryRecordCounts record_counts = event_log->store().count_deliveries();
  std::uint64_t from = tenant_report.log.last + 1;
  BacklogIndex::Sources sources;
  for (const auto& [id, webhook] : tenant.webhooks) {
    for (const Filter& filter : webhook->filters())
      sources.insert(filter.sources().begin(), filter.sources().end());
    from = std::min(from, backlog_start(*webhook, jobs[id]));
    tenant_report.subscriptions.push_back({.webhook = webhook.get(),
                                           .progress = std::move(jobs[id]),
                                           .record_counts = record_counts[id]});
  }
  measure_overflow(event_log->overflow(), tenant_report);
  const std::shared_ptr<TenantIndex> index = index_for(tenant);
  const MutexLock lock(index->mutex);
  index->backlog_index.update(*event_log, std::max(from, tenant_report.log.first), sources,
                              deadline);
  for (SubscriptionReport& report : tenant_report.subscriptions) {
    report.oldest = oldest_of(*event_log, report,
                              count_unattempted(index->backlog_index, tenant_report, report));
  }
  return tenant_report;
}

BusReport Monitor::measure_bus() {
  if (options_.nats.empty()) return {.dead_letters = bus_.dead_letter_count()};
  const MutexLock lock(admin_mutex_);
  if (!admin_) {
    BusOptions options{.logger = {}, .jetstream = options_.jetstream};
    options.jetstream.connect_timeout = 2s;
    admin_ = std::make_unique<Admin>(options_.nats, std::move(options));
  }
  return {admin_->streams(), admin_->names(), admin_->dead_letter_count()};
}

}  // namespace busway::service
