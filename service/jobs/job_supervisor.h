#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <thread>

#include "service/jobs/job.h"
#include "service/log/tenant_logs.h"

namespace busway::service {

/// How the supervisor makes each kind of job, and how it stops the deliveries.
struct JobKinds {
  std::function<std::shared_ptr<Job>(const JobContext&, const Tenant&)> make_relay;
  std::function<std::shared_ptr<Job>(const JobContext&, const Tenant&)> make_retention;
  std::function<std::shared_ptr<Job>(const JobContext&, const Tenant&,
                                     const std::string& subscription)>
      make_delivery_worker;
  /// The longest time that one webhook attempt can take.
  std::chrono::seconds attempt_timeout;
  /// Abandons the webhook attempts that are still in flight at shutdown.
  std::function<void()> abandon_attempts;
};

/// Refreshes the configuration cache, and starts and stops the jobs that are assigned to this node.
class JobSupervisor {
 public:
  /// Throws Error.
  JobSupervisor(Store& store, ConfigCache& config, TenantLogs& logs, ClusterMembership& membership,
                JobKinds kinds, const Logger& logger);
  JobSupervisor(const JobSupervisor&) = delete;
  JobSupervisor& operator=(const JobSupervisor&) = delete;
  /// Gives its jobs time to finish their attempts, and hands them over.
  ~JobSupervisor();

  /// Makes it check the configuration now. Thread-safe.
  void wake();
  [[nodiscard]] std::size_t nodes() const { return membership_.size(); }

 private:
  void run(const std::stop_token& stop);
  void assign(const ConfigSnapshotPtr& snapshot, bool wake_all);
  std::shared_ptr<SubscriptionMatcher> matcher_for(const Tenant& tenant,
                                                   const std::shared_ptr<EventLog>& event_log);
  void hand_over();

  Store& store_;
  ConfigCache& config_;
  TenantLogs& logs_;
  const JobKinds kinds_;
  const Logger& logger_;
  ClusterMembership& membership_;
  // Each kind of job has its own threads, so that relays that wait for a full bus block nothing
  // else.
  Scheduler deliveries_{16, "busway-deliver"};
  Scheduler relays_{8, "busway-relay"};
  Scheduler retention_{4, "busway-trim"};
  /// By their progress keys.
  std::map<std::string, std::shared_ptr<Job>> jobs_;
  /// The jobs of a log's subscriptions keep its matcher alive.
  std::map<const EventLog*, std::weak_ptr<SubscriptionMatcher>> matchers_;
  ConfigSnapshotPtr assigned_;

  Mutex mutex_;
  std::condition_variable_any woken_;
  bool is_woken_ GUARDED_BY(mutex_) = false;
  std::jthread thread_;
};

}  // namespace busway::service
