#include "service/jobs/job.h"

#include "bus/delivery/log.h"

namespace busway::service {

Job::Job(const JobContext& context, const Tenant& tenant, const std::string& name)
    : Task(context.scheduler, tenant.id),
      config(context.config),
      logger(context.logger),
      event_log(context.event_log),
      name_(name),
      matcher_(context.matcher),
      membership_(context.membership),
      term_(membership_.term()),
      ownership_(context.progress_store, tenant.key_of_job(name), membership_) {}

void Job::start() {
  if (matcher_) {
    matcher_->add(name_, weak_from_this());
  } else {
    event_log->watch(weak_from_this());
  }
  wake();
}

void Job::leave() {
  if (!leaving_.exchange(true)) wake_at({});
}

Deadline Job::step() {
  if (ended_) return no_deadline;
  if (Clock::now() < paused_until_ && !leaving_) return paused_until_;
  try {
    const Deadline next = try_step();
    last_failure_.clear();
    return next;
  } catch (const std::exception& error) {
    // If a lost job is still assigned to this node, the supervisor starts it again.
    if (leaving_ || ownership_.is_lost()) return end();
    if (std::exchange(last_failure_, error.what()) != error.what()) {
      report(logger, LogLevel::warning, "the job {} failed, and will try again: {}",
             ownership_.key(), error.what());
    }
    return paused_until_ = deadline_after(500ms);
  }
}

Deadline Job::try_step() {
  if (!membership_.is_in_term(term_) || (leaving_ && !begun_)) return end();
  last_readable_seq = event_log->stats().last;
  const ConfigSnapshotPtr snapshot = config.current();
  const Tenant* tenant = snapshot->with_id(tenant_id);
  if (tenant == nullptr || !exists_in(*tenant)) return end();
  if (!claimed_) {
    std::optional<stored::Progress> claimed = ownership_.try_claim();
    if (!claimed) return paused_until_ = deadline_after(200ms);
    progress = *std::move(claimed);
    claimed_ = true;
  }
  if (!begun_) {
    if (event_log->stats().limit == 0) event_log->refresh();
    begin(*tenant);
    begun_ = true;
    return {};
  }
  if (!leaving_) return work(*tenant);
  if (!wind_down(*tenant)) return deadline_after(20ms);
  before_save();
  ownership_.release(progress);
  return end();
}

Deadline Job::end() {
  ended_ = true;
  return no_deadline;
}

}  // namespace busway::service
