#include "service/monitor.h"

#include "service/webhooks/filter.h"

namespace busway::service {
namespace {

// Returns the lowest Seq among them, or 0.
std::uint64_t count_unattempted(const BacklogIndex& backlog_index, const TenantReport& whole,
                                SubscriptionReport& report) {
  const Webhook& webhook = *report.webhook;
  std::uint64_t first = 0;
  for (const SequenceRange& range : ranges_owed(webhook, report.progress)) {
    for (int i = 0; i < webhook.filters_size(); ++i) {
      const Filter& filter = range.replay == 0 ? webhook.filters(i) : present_filter(webhook);
      const std::uint64_t from = i == 0 ? 0 : webhook.filters(i).from_seq();
      const std::uint64_t end = i + 1 < webhook.filters_size() ? webhook.filters(i + 1).from_seq()
                                                               : SequenceRange::endless;
      const BacklogIndex::Tally tally = backlog_index.count(
          std::max(from, range.from), std::min({end, range.end, whole.log.last + 1}),
          [&](std::string_view type, std::string_view source) {
            return takes(*whole.tenant, webhook, filter, {type, source});
          });
      report.unattempted += tally.count;
      if (tally.count > 0 && (first == 0 || tally.first < first)) first = tally.first;
    }
  }
  return first;
}

Millis oldest_of(EventLog& event_log, const SubscriptionReport& report,
                 std::uint64_t first_unattempted) {
  std::vector<Millis> times;
  if (first_unattempted != 0) {
    for (const EntryPtr& entry : event_log.read(first_unattempted, {.items = 1}).entries)
      times.push_back(entry->logged());
  }
  if (report.on(DeliveryState::queued) > 0) {
    for (const DeliveryRecord& letter :
         event_log.store().deliveries({report.webhook->id()}, {.items = 1})) {
      times.push_back(
          Entry(letter.seq, decode<stored::DeliveryRecord>(letter.data).entry()).logged());
    }
  }
  return times.empty() ? 0 : std::ranges::min(times);
}

}  // namespace

std::shared_ptr<Monitor::Survey> Monitor::survey_of(const Tenant& tenant) {
  const ConfigSnapshotPtr view = core_.config_cache.current();
  const std::scoped_lock lock(mutex_);
  if (surveys_.size() > view->registrations().size()) {
    std::erase_if(surveys_,
                  [&](const auto& survey) { return view->with_id(survey.first) == nullptr; });
  }
  std::shared_ptr<Survey>& survey = surveys_[tenant.id];
  return survey ? survey : survey = std::make_shared<Survey>();
}

TenantReport Monitor::measure(const Tenant& tenant, Deadline deadline) {
  const std::shared_ptr<EventLog> event_log = core_.event_log(tenant);
  TenantReport whole{&tenant, event_log->refresh(), event_log->events_per_second()};
  if (tenant.webhooks.empty()) return whole;
  std::map<std::string, stored::Progress> jobs = progress_of(core_, tenant);
  DeliveryRecordCounts letters = event_log->store().count_deliveries();
  std::uint64_t from = whole.log.last + 1;
  BacklogIndex::Sources sources;
  for (const auto& [id, webhook] : tenant.webhooks) {
    for (const Filter& filter : webhook->filters())
      sources.insert(filter.sources().begin(), filter.sources().end());
    for (const SequenceRange& range : ranges_owed(*webhook, jobs[id]))
      from = std::min(from, range.from);
    whole.subscriptions.push_back(
        {.webhook = webhook.get(), .progress = std::move(jobs[id]), .letters = letters[id]});
  }
  const std::shared_ptr<Survey> survey = survey_of(tenant);
  const std::scoped_lock lock(survey->mutex);
  survey->backlog_index.survey(*event_log, std::max(from, whole.log.first), sources, deadline);
  for (SubscriptionReport& report : whole.subscriptions) {
    report.oldest =
        oldest_of(*event_log, report, count_unattempted(survey->backlog_index, whole, report));
  }
  return whole;
}

BusReport Monitor::measure_bus() {
  if (core_.options.nats.empty()) return {.dead_letters = core_.bus.dead_letter_count()};
  const std::scoped_lock lock(admin_mutex_);
  if (!admin_) {
    BusOptions options{.logger = {}, .jetstream = core_.options.jetstream};
    options.jetstream.connect_timeout = 2s;
    admin_ = std::make_unique<Admin>(core_.options.nats, std::move(options));
  }
  return {admin_->streams(), admin_->names(), admin_->dead_letter_count()};
}

}  // namespace busway::service
