#include "service/jobs/job_supervisor.h"

#include "bus/delivery/log.h"
#include "service/jobs/log_retention.h"
#include "service/jobs/relay_to_bus.h"

namespace busway::service {

JobSupervisor::JobSupervisor(Store& store, ConfigCache& config, TenantLogs& logs,
                             ClusterMembership& membership, JobKinds kinds, const Logger& logger)
    : store_(store),
      config_(config),
      logs_(logs),
      kinds_(std::move(kinds)),
      logger_(logger),
      membership_(membership) {
  membership_.update();
  thread_ = start_thread("busway-jobs", [this](const std::stop_token& stop) { run(stop); });
}

JobSupervisor::~JobSupervisor() {  // NOLINT(bugprone-exception-escape)
  thread_ = {};
  try {
    hand_over();
  } catch (const Error& error) {
    report(logger_, LogLevel::warning,
           "stopping without a handover, so some attempts may be repeated: {}", error.what());
    store_.close();
  }
  for (const auto& [key, job] : jobs_) job->interrupt();
  deliveries_.stop();
  relays_.stop();
  retention_.stop();
  // An attempt that finished later would wake a job on a scheduler that no longer exists.
  kinds_.abandon_attempts();
}

void JobSupervisor::wake() {
  const MutexLock lock(mutex_);
  is_woken_ = true;
  woken_.notify_one();
}

void JobSupervisor::run(const std::stop_token& stop) {
  for (bool was_reachable = true; !stop.stop_requested();) {
    try {
      const bool nodes_changed = membership_.update();
      const ConfigSnapshotPtr snapshot = config_.refresh();
      const bool jobs_ended =
          std::erase_if(jobs_, [](const auto& job) { return job.second->ended(); }) > 0;
      if (nodes_changed || jobs_ended || snapshot != assigned_) assign(snapshot, nodes_changed);
      if (!std::exchange(was_reachable, true))
        report(logger_, LogLevel::warning, "the store is back");
    } catch (const Error& error) {
      assigned_.reset();
      if (std::exchange(was_reachable, false))
        report(logger_, LogLevel::error, "cannot use the store: {}", error.what());
    }
    MutexLock lock(mutex_);
    woken_.wait_for(lock, stop, ConfigCache::poll_interval,
                    [&]() REQUIRES(mutex_) { return std::exchange(is_woken_, false); });
  }
}

void JobSupervisor::assign(const ConfigSnapshotPtr& snapshot, bool wake_all) {
  std::map<std::string, std::shared_ptr<Job>> others = jobs_;
  for (const Tenant* tenant : snapshot->tenants()) {
    const Tenant* before = assigned_ ? assigned_->with_id(tenant->id) : nullptr;
    const auto context_for = [&](Scheduler& scheduler) {
      return JobContext{config_,   store_.progress(), membership_,
                        scheduler, logs_.of(*tenant), logger_};
    };
    const auto consider = [&](const std::string& name, bool has_changed, const auto& make) {
      const std::string key = tenant->key_of_job(name);
      if (!membership_.is_ours(key)) return;
      others.erase(key);
      if (std::shared_ptr<Job>& job = jobs_[key]; !job) {
        job = make();
        job->start();
      } else if (has_changed || wake_all || !assigned_) {
        job->wake();
      }
    };
    consider(relay_job, false, [&] { return kinds_.make_relay(context_for(relays_), *tenant); });
    consider(retention_job, false,
             [&] { return kinds_.make_retention(context_for(retention_), *tenant); });
    for (const auto& [id, webhook] : tenant->webhooks) {
      const bool is_same = before != nullptr && find_in(before->webhooks, id) == webhook.get();
      consider(id, !is_same, [&, &own = id] {
        JobContext context = context_for(deliveries_);
        context.matcher = matcher_for(*tenant, context.event_log);
        return kinds_.make_delivery_worker(context, *tenant, own);
      });
    }
  }
  for (const auto& [key, job] : others) job->leave();
  std::erase_if(matchers_, [](const auto& entry) { return entry.second.expired(); });
  assigned_ = snapshot;
}

std::shared_ptr<SubscriptionMatcher> JobSupervisor::matcher_for(
    const Tenant& tenant, const std::shared_ptr<EventLog>& event_log) {
  std::shared_ptr<SubscriptionMatcher> matcher = matchers_[event_log.get()].lock();
  if (matcher) return matcher;
  matcher = std::make_shared<SubscriptionMatcher>(deliveries_, tenant.id, config_, event_log);
  matchers_[event_log.get()] = matcher;
  event_log->watch(matcher);
  return matcher;
}

void JobSupervisor::hand_over() {
  if (!config_.is_reachable()) fail(ErrorCode::unavailable, "the store cannot be reached");
  for (const auto& [key, job] : jobs_) job->leave();
  const CallContext context{deadline_after(kinds_.attempt_timeout + 2s)};
  while (!std::ranges::all_of(jobs_, [](const auto& job) { return job.second->ended(); })) {
    membership_.update();
    if (!context.pause(5ms)) fail(ErrorCode::timeout, "a job did not finish in time");
  }
  membership_.resign();
}

}  // namespace busway::service
