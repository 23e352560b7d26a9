#include "service/jobs/job_supervisor.h"

#include "service/log/relay.h"
#include "service/log/retention.h"
#include "service/webhooks/delivery_worker.h"

namespace busway::service {

JobSupervisor::JobSupervisor(Core& core, Sender& sender)
    : core_(core), sender_(sender), membership_(core) {
  membership_.update();
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

JobSupervisor::~JobSupervisor() {
  thread_ = {};
  try {
    hand_over();
  } catch (const Error& error) {
    core_.log(LogLevel::warning,
              "stopping without a handover, so some attempts may be repeated: {}", error.what());
    core_.store->close();
  }
  for (const auto& [key, job] : jobs_) job->hurry();
  deliveries_.stop();
  relays_.stop();
  retention_.stop();
  // Attempts that are left would wake jobs on these schedulers.
  sender_.stop();
}

void JobSupervisor::wake() {
  const std::scoped_lock lock(mutex_);
  is_poked_ = true;
  poked_.notify_one();
}

void JobSupervisor::run(const std::stop_token& stop) {
  for (bool was_reachable = true; !stop.stop_requested();) {
    try {
      const bool nodes_changed = membership_.update();
      const ConfigSnapshotPtr view = core_.config_cache.refresh();
      const bool jobs_ended =
          std::erase_if(jobs_, [](const auto& job) { return job.second->ended(); }) > 0;
      if (nodes_changed || jobs_ended || view != assigned_) assign(view, nodes_changed);
      if (!std::exchange(was_reachable, true)) core_.log(LogLevel::warning, "the store is back");
    } catch (const Error& error) {
      assigned_.reset();
      if (std::exchange(was_reachable, false))
        core_.log(LogLevel::error, "cannot use the store: {}", error.what());
    }
    std::unique_lock lock(mutex_);
    poked_.wait_for(lock, stop, ConfigCache::poll_interval,
                    [&] { return std::exchange(is_poked_, false); });
  }
}

void JobSupervisor::assign(const ConfigSnapshotPtr& view, bool wake_all) {
  std::map<std::string, std::shared_ptr<Job>> others = jobs_;
  for (const Tenant* tenant : view->tenants()) {
    const Tenant* before = assigned_ ? assigned_->with_id(tenant->id) : nullptr;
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
    consider(relay_job, false, [&] { return make_relay({core_, membership_, relays_}, *tenant); });
    consider(retention_job, false,
             [&] { return make_retention({core_, membership_, retention_}, *tenant); });
    for (const auto& [id, webhook] : tenant->webhooks) {
      const bool is_same = before != nullptr && before->horizon == tenant->horizon &&
                           find_in(before->webhooks, id) == webhook.get();
      consider(id, !is_same, [&, &own = id] {
        return make_delivery_worker({core_, membership_, deliveries_}, *tenant, own, sender_);
      });
    }
  }
  for (const auto& [key, job] : others) job->leave();
  assigned_ = view;
}

void JobSupervisor::hand_over() {
  if (!core_.config_cache.is_reachable())
    fail(ErrorCode::unavailable, "the store cannot be reached");
  for (const auto& [key, job] : jobs_) job->leave();
  const CallContext context{deadline_after(Sender::attempt_timeout + 2s)};
  while (!std::ranges::all_of(jobs_, [](const auto& job) { return job.second->ended(); })) {
    membership_.update();
    if (!context.pause(5ms)) fail(ErrorCode::timeout, "a job did not finish in time");
  }
  membership_.resign();
}

}  // namespace busway::service
