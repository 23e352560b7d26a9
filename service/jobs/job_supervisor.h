#pragma once

#include <map>
#include <memory>
#include <string>
#include <thread>

#include "service/jobs/job.h"
#include "service/webhooks/sender.h"

namespace busway::service {

/// Keeps the directory fresh, and runs this node's share of the jobs.
class JobSupervisor {
 public:
  /// Throws Error.
  JobSupervisor(Core& core, Sender& sender);
  JobSupervisor(const JobSupervisor&) = delete;
  JobSupervisor& operator=(const JobSupervisor&) = delete;
  /// Gives its jobs time to finish their attempts, and hands them over.
  ~JobSupervisor();

  /// Has it look at the directory now. Thread-safe.
  void wake();
  [[nodiscard]] std::size_t nodes() const { return membership_.size(); }

 private:
  void run(const std::stop_token& stop);
  void assign(const ConfigSnapshotPtr& view, bool wake_all);
  void hand_over();

  Core& core_;
  Sender& sender_;
  ClusterMembership membership_;
  // A full bus holds the relays' threads, and must hold no others.
  Scheduler deliveries_{16};
  Scheduler relays_{8};
  Scheduler retention_{4};
  /// By their progress keys.
  std::map<std::string, std::shared_ptr<Job>> jobs_;
  ConfigSnapshotPtr assigned_;

  std::mutex mutex_;
  std::condition_variable_any poked_;
  bool is_poked_ = false;
  std::jthread thread_;
};

}  // namespace busway::service
