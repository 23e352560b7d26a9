#include "service/jobs/job.h"

namespace busway::service {
namespace {

// A living node may have dropped a job without being able to say so.
constexpr auto longest_handover = 13s;

}  // namespace

std::map<std::string, stored::Progress> progress_of(Core& core, const Tenant& tenant) {
  std::map<std::string, stored::Progress> jobs;
  for (const Record& record : core.store->progress().changed_since(0, tenant.id)) {
    jobs[record.key.substr(tenant.id.size() + 1)] = decode<stored::Progress>(record.value);
  }
  return jobs;
}

stored::Progress progress_of(Core& core, const Tenant& tenant, const std::string& job) {
  return decode_or_default<stored::Progress>(
      core.store->progress().get(tenant.key_of_job(job)).value);
}

Job::Job(const JobContext& place, const Tenant& tenant, const std::string& name)
    : Task(place.scheduler),
      core(place.core),
      tenant_id(tenant.id),
      event_log(core.event_log(tenant)),
      membership_(place.membership),
      term_(membership_.term()),
      record_{tenant.key_of_job(name)} {}

void Job::start() {
  event_log->watch(weak_from_this());
  wake();
}

void Job::leave() {
  if (!leaving_.exchange(true)) wake();
}

Deadline Job::step() {
  if (ended_) return Deadline::max();
  if (Clock::now() < resting_until_ && !leaving_) return resting_until_;
  try {
    const Deadline next = try_step();
    last_failure_.clear();
    return next;
  } catch (const std::exception& error) {
    if (leaving_ || ended_) return end();
    if (std::exchange(last_failure_, error.what()) != error.what()) {
      core.log(LogLevel::warning, "the job {} waits: {}", record_.key, error.what());
    }
    return resting_until_ = deadline_after(500ms);
  }
}

Deadline Job::try_step() {
  if (!membership_.is_in_term(term_) || (leaving_ && !begun_)) return end();
  last_in_view = event_log->stats().last;
  const ConfigSnapshotPtr view = core.config_cache.current();
  const Tenant* tenant = view->with_id(tenant_id);
  if (tenant == nullptr || !exists_in(*tenant)) return end();
  if (!claimed_ && !claim()) return resting_until_ = deadline_after(200ms);
  if (!begun_) {
    if (event_log->stats().limit == 0) event_log->refresh();
    begin(*tenant);
    begun_ = true;
    return {};
  }
  if (!leaving_) return work(*tenant);
  if (!wind_down(*tenant)) return deadline_after(20ms);
  progress.clear_owner();
  save();
  return end();
}

bool Job::claim() {
  record_ = core.store->progress().get(record_.key);
  progress = decode_or_default<stored::Progress>(record_.value);
  if (!core.store->is_shared()) return claimed_ = true;
  const std::string& owner = progress.owner();
  if (!owner.empty() && owner != membership_.self) {
    core.config_cache.refresh();
    if (std::exchange(awaited_owner_, owner) != owner)
      handover_due_ = deadline_after(longest_handover);
    if (membership_.is_alive(owner) && Clock::now() < handover_due_) return false;
  }
  progress.set_owner(membership_.self);
  save();
  return claimed_ = true;
}

Deadline Job::save(std::chrono::milliseconds interval) {
  if (Clock::now() < saved_at_ + interval) return saved_at_ + interval;
  Record next{record_.key, record_.revision, encode(progress)};
  if (next.value == record_.value) return Deadline::max();
  const std::optional<std::uint64_t> revision = core.store->progress().compare_and_set(next);
  if (!revision) {
    // If it is still this node's, the crew starts it afresh.
    end();
    fail(ErrorCode::conflict, "another node has taken the job");
  }
  next.revision = *revision;
  record_ = std::move(next);
  saved_at_ = Clock::now();
  return Deadline::max();
}

Deadline Job::end() {
  ended_ = true;
  return Deadline::max();
}

}  // namespace busway::service
