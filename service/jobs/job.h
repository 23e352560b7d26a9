#pragma once

#include <atomic>
#include <string>

#include "service/jobs/cluster_membership.h"
#include "service/jobs/scheduler.h"

namespace busway::service {

struct JobContext {
  Core& core;
  ClusterMembership& membership;
  Scheduler& scheduler;
};

/// How far each of a tenant's jobs has got, by name. Throws Error.
std::map<std::string, stored::Progress> progress_of(Core& core, const Tenant& tenant);
stored::Progress progress_of(Core& core, const Tenant& tenant, const std::string& job);

/// Work on a tenant's log that one node does at a time. The job's stored Progress names that node,
/// and only a write over the revision that it last saw succeeds.
class Job : public Task {
 public:
  Job(const JobContext& place, const Tenant& tenant, const std::string& name);

  void start();
  /// Has it finish what it has begun, store its progress and end.
  void leave();
  /// Has a step that waits give up.
  void hurry() { hurry_.request_stop(); }
  [[nodiscard]] bool ended() const { return ended_; }

 protected:
  /// Whether there is still such a job.
  [[nodiscard]] virtual bool exists_in(const Tenant& /*tenant*/) const { return true; }
  /// Called once `progress` is this node's, until it does not throw.
  virtual void begin(const Tenant& /*tenant*/) {}
  /// Returns when there is more to do, besides after an append. After an Error it is called again.
  virtual Deadline work(const Tenant& tenant) = 0;
  /// Brings `progress` up to date. False while something is still under way.
  virtual bool wind_down(const Tenant& /*tenant*/) { return true; }

  /// Whether new work may be begun. Any thread may ask.
  [[nodiscard]] bool is_on_duty() const {
    return !leaving_ && !ended_ && membership_.is_in_term(term_);
  }
  /// Stores `progress`, unless the last time was within the interval. Returns when to call again.
  Deadline save(std::chrono::milliseconds interval = 0ms);
  [[nodiscard]] std::stop_token hurried() const { return hurry_.get_token(); }

  Core& core;
  const std::string tenant_id;
  const std::shared_ptr<EventLog> event_log;
  stored::Progress progress;
  /// The tenant that a step is given has every change that was reported before this Seq was logged.
  std::uint64_t last_in_view = 0;

 private:
  Deadline step() final;
  Deadline try_step();
  bool claim();
  Deadline end();

  ClusterMembership& membership_;
  const std::uint64_t term_;
  Record record_;
  Clock::time_point saved_at_;
  std::string awaited_owner_;
  Deadline handover_due_;
  bool claimed_ = false;
  bool begun_ = false;
  std::string last_failure_;
  Deadline resting_until_;
  std::stop_source hurry_;
  std::atomic<bool> leaving_ = false;
  std::atomic<bool> ended_ = false;
};

}  // namespace busway::service
