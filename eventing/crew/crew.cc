#include "eventing/crew/crew.h"

#include "eventing/log/relay.h"
#include "eventing/log/retention.h"
#include "eventing/webhooks/courier.h"

namespace busway::eventing {

Crew::Crew(Core& core, Sender& sender) : core_(core), sender_(sender), roster_(core) {
  roster_.update();
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

Crew::~Crew() {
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

void Crew::poke() {
  const std::scoped_lock lock(mutex_);
  is_poked_ = true;
  poked_.notify_one();
}

void Crew::run(const std::stop_token& stop) {
  for (bool was_reachable = true; !stop.stop_requested();) {
    try {
      const bool nodes_changed = roster_.update();
      const ViewPtr view = core_.directory.refresh();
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
    poked_.wait_for(lock, stop, Directory::poll_interval,
                    [&] { return std::exchange(is_poked_, false); });
  }
}

void Crew::assign(const ViewPtr& view, bool wake_all) {
  std::map<std::string, std::shared_ptr<Job>> others = jobs_;
  for (const Tenant* tenant : view->tenants()) {
    const Tenant* before = assigned_ ? assigned_->with_id(tenant->id) : nullptr;
    const auto consider = [&](const std::string& name, bool has_changed, const auto& make) {
      const std::string key = tenant->key_of_job(name);
      if (!roster_.is_ours(key)) return;
      others.erase(key);
      if (std::shared_ptr<Job>& job = jobs_[key]; !job) {
        job = make();
        job->start();
      } else if (has_changed || wake_all || !assigned_) {
        job->wake();
      }
    };
    consider(relay_job, false, [&] { return make_relay({core_, roster_, relays_}, *tenant); });
    consider(retention_job, false,
             [&] { return make_retention({core_, roster_, retention_}, *tenant); });
    for (const auto& [id, hook] : tenant->hooks) {
      const bool is_same = before != nullptr && before->horizon == tenant->horizon &&
                           find_in(before->hooks, id) == hook.get();
      consider(id, !is_same, [&, &own = id] {
        return make_courier({core_, roster_, deliveries_}, *tenant, own, sender_);
      });
    }
  }
  for (const auto& [key, job] : others) job->leave();
  assigned_ = view;
}

void Crew::hand_over() {
  if (!core_.directory.is_reachable()) fail(ErrorCode::unavailable, "the store cannot be reached");
  for (const auto& [key, job] : jobs_) job->leave();
  const Patience patience{deadline_after(Sender::attempt_timeout + 2s)};
  while (!std::ranges::all_of(jobs_, [](const auto& job) { return job.second->ended(); })) {
    roster_.update();
    if (!patience.pause(5ms)) fail(ErrorCode::timeout, "a job did not finish in time");
  }
  roster_.resign();
}

}  // namespace busway::eventing
