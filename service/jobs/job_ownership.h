#pragma once

#include <map>
#include <optional>
#include <string>

#include "service/jobs/cluster_membership.h"

namespace busway::service {

/// The stored progress of each of a tenant's jobs, by the job's name. Throws Error.
std::map<std::string, stored::Progress> progress_of(KeyValueStore& progress_store,
                                                    const Tenant& tenant);
stored::Progress progress_of(KeyValueStore& progress_store, const Tenant& tenant,
                             const std::string& job);

/// Makes sure that only one node advances a job. The job's stored Progress names its owner, and is
/// written by compare-and-set, so a former owner cannot overwrite it. One thread at a time may use
/// this. Calls that reach the store throw Error.
class JobOwnership {
 public:
  JobOwnership(KeyValueStore& progress_store, std::string key, ClusterMembership& membership,
               ClockFunction clock = Clock::now)
      : store_(progress_store),
        membership_(membership),
        clock_(std::move(clock)),
        record_{std::move(key)} {}

  /// Makes this node the owner, and returns the job's progress. Returns nothing while a living node
  /// still has time to hand the job over.
  std::optional<stored::Progress> try_claim();
  /// Stores the progress, unless the last save was within the interval. Returns when to call again,
  /// which is no_deadline once it is stored. Throws `conflict` if another node has taken over.
  Deadline save(const stored::Progress& progress, std::chrono::milliseconds interval = 0ms,
                const std::function<void()>& before_saving = {});
  /// Stores the progress without an owner, so that another node can claim the job at once.
  void release(stored::Progress progress);

  /// Whether a save has found that another node took over.
  [[nodiscard]] bool is_lost() const { return is_lost_; }
  [[nodiscard]] const std::string& key() const { return record_.key; }

 private:
  KeyValueStore& store_;
  ClusterMembership& membership_;
  const ClockFunction clock_;
  Record record_;
  Clock::time_point saved_at_;
  std::string awaited_owner_;
  Deadline handover_due_;
  bool is_lost_ = false;
};

}  // namespace busway::service
