#pragma once

#include <atomic>
#include <string>

#include "service/jobs/job_ownership.h"
#include "service/jobs/scheduler.h"
#include "service/jobs/subscription_matcher.h"

namespace busway::service {

/// The arguments that the supervisor gives to the Job base class.
struct JobContext {
  ConfigCache& config;
  KeyValueStore& progress_store;
  ClusterMembership& membership;
  Scheduler& scheduler;
  std::shared_ptr<EventLog> event_log;
  const Logger& logger;
  /// For a subscription's job, this decides which appends wake it. Otherwise it is null, and all
  /// do.
  std::shared_ptr<SubscriptionMatcher> matcher{};
};

/// Background work on a tenant's log, which one node does at a time. JobOwnership decides which.
class Job : public Task {
 public:
  Job(const JobContext& context, const Tenant& tenant, const std::string& name);

  void start();
  /// Asks the job to finish what it has begun, store its progress and end.
  void leave();
  /// Makes a step that is waiting give up.
  void interrupt() { interrupt_.request_stop(); }
  [[nodiscard]] bool ended() const { return ended_; }

 protected:
  /// Whether the tenant still has this job.
  [[nodiscard]] virtual bool exists_in(const Tenant& /*tenant*/) const { return true; }
  /// Called once this node owns the job, and again if it throws.
  virtual void begin(const Tenant& /*tenant*/) {}
  /// Does one step, and returns when the next is due. An append also causes a step. After an Error
  /// it is called again.
  virtual Deadline work(const Tenant& tenant) = 0;
  /// Brings `progress` up to date before the job ends. Returns false while work is still in flight.
  virtual bool wind_down(const Tenant& /*tenant*/) { return true; }
  /// Called just before `progress` is stored.
  virtual void before_save() {}

  /// Whether new work may be begun. Any thread may ask.
  [[nodiscard]] bool is_active() const {
    return !leaving_ && !ended_ && membership_.is_in_term(term_);
  }
  /// Stores `progress`, unless the last save was within the interval. Returns when to call again.
  Deadline save(std::chrono::milliseconds interval) {
    return ownership_.save(progress, interval, [this] { before_save(); });
  }
  /// For a subscription's job: the first Seq, from this one on, that the subscription may match in
  /// the live log. The argument must not decrease from call to call.
  std::uint64_t skip_unmatched(std::uint64_t from) { return matcher_->skip_unmatched(name_, from); }
  [[nodiscard]] std::stop_token stop_token() const { return interrupt_.get_token(); }

  ConfigCache& config;
  const Logger& logger;
  const std::shared_ptr<EventLog> event_log;
  stored::Progress progress;
  /// A step must not read past this Seq. The step's snapshot has every change of configuration that
  /// was confirmed before this Seq was logged.
  std::uint64_t last_readable_seq = 0;

 private:
  Deadline step() final;
  Deadline try_step();
  Deadline end();

  const std::string name_;
  const std::shared_ptr<SubscriptionMatcher> matcher_;
  ClusterMembership& membership_;
  const std::uint64_t term_;
  JobOwnership ownership_;
  bool claimed_ = false;
  bool begun_ = false;
  std::string last_failure_;
  Deadline paused_until_;
  std::stop_source interrupt_;
  std::atomic<bool> leaving_ = false;
  std::atomic<bool> ended_ = false;
};

}  // namespace busway::service
