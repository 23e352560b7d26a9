#include "eventing/monitor.h"

#include "bus/delivery/graveyard.h"
#include "eventing/webhooks/filter.h"

namespace busway::eventing {
namespace {

// Returns the lowest Seq among them, or 0.
std::uint64_t count_unattempted(const Census& census, const TenantReport& whole,
                                SubscriptionReport& report) {
  const Hook& hook = *report.hook;
  std::uint64_t first = 0;
  for (const Stretch& stretch : stretches_owed(hook, report.progress)) {
    for (int i = 0; i < hook.filters_size(); ++i) {
      const Filter& filter = stretch.replay == 0 ? hook.filters(i) : present_filter(hook);
      const std::uint64_t from = i == 0 ? 0 : hook.filters(i).from_seq();
      const std::uint64_t end =
          i + 1 < hook.filters_size() ? hook.filters(i + 1).from_seq() : Stretch::endless;
      const Census::Tally tally = census.count(
          std::max(from, stretch.from), std::min({end, stretch.end, whole.log.last + 1}),
          [&](std::string_view type, std::string_view source) {
            return takes(*whole.tenant, hook, filter, {type, source});
          });
      report.unattempted += tally.count;
      if (tally.count > 0 && (first == 0 || tally.first < first)) first = tally.first;
    }
  }
  return first;
}

Millis oldest_of(Journal& journal, const SubscriptionReport& report,
                 std::uint64_t first_unattempted) {
  std::vector<Millis> times;
  if (first_unattempted != 0) {
    for (const EntryPtr& entry : journal.read(first_unattempted, {.items = 1}).entries)
      times.push_back(entry->logged());
  }
  if (report.on(Shelf::queued) > 0) {
    for (const Letter& letter : journal.store().letters({report.hook->id()}, {.items = 1})) {
      times.push_back(Entry(letter.seq, decode<stored::Letter>(letter.data).entry()).logged());
    }
  }
  return times.empty() ? 0 : std::ranges::min(times);
}

}  // namespace

std::shared_ptr<Monitor::Survey> Monitor::survey_of(const Tenant& tenant) {
  const ViewPtr view = core_.directory.current();
  const std::scoped_lock lock(mutex_);
  if (surveys_.size() > view->registrations().size()) {
    std::erase_if(surveys_,
                  [&](const auto& survey) { return view->with_id(survey.first) == nullptr; });
  }
  std::shared_ptr<Survey>& survey = surveys_[tenant.id];
  return survey ? survey : survey = std::make_shared<Survey>();
}

TenantReport Monitor::measure(const Tenant& tenant, Deadline deadline) {
  const std::shared_ptr<Journal> journal = core_.journal(tenant);
  TenantReport whole{&tenant, journal->refresh(), journal->events_per_second()};
  if (tenant.hooks.empty()) return whole;
  std::map<std::string, stored::Progress> jobs = progress_of(core_, tenant);
  LetterCounts letters = journal->store().count_letters();
  std::uint64_t from = whole.log.last + 1;
  Census::Sources sources;
  for (const auto& [id, hook] : tenant.hooks) {
    for (const Filter& filter : hook->filters())
      sources.insert(filter.sources().begin(), filter.sources().end());
    for (const Stretch& stretch : stretches_owed(*hook, jobs[id]))
      from = std::min(from, stretch.from);
    whole.subscriptions.push_back(
        {.hook = hook.get(), .progress = std::move(jobs[id]), .letters = letters[id]});
  }
  const std::shared_ptr<Survey> survey = survey_of(tenant);
  const std::scoped_lock lock(survey->mutex);
  survey->census.survey(*journal, std::max(from, whole.log.first), sources, deadline);
  for (SubscriptionReport& report : whole.subscriptions) {
    report.oldest = oldest_of(*journal, report, count_unattempted(survey->census, whole, report));
  }
  return whole;
}

BusReport Monitor::measure_bus() {
  if (core_.options.nats.empty()) return {.dead_letters = graveyard_of(core_.bus).store().count()};
  const std::scoped_lock lock(admin_mutex_);
  if (!admin_) {
    BusOptions options{.logger = {}, .jetstream = core_.options.jetstream};
    options.jetstream.connect_timeout = 2s;
    admin_ = std::make_unique<Admin>(core_.options.nats, std::move(options));
  }
  BusReport report{admin_->streams(), admin_->names()};
  if (!report.streams.empty()) report.dead_letters = report.streams.at(1).messages;
  return report;
}

}  // namespace busway::eventing
