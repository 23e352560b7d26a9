#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include <busway/admin.h>

#include "service/jobs/job_supervisor.h"
#include "service/log/backlog_index.h"

namespace busway::service {

struct SubscriptionReport {
  const Webhook* webhook;
  stored::Progress progress;
  /// Events that are owed and have had no attempt, replays included.
  std::uint64_t unattempted = 0;
  /// By DeliveryState.
  std::array<std::uint64_t, all_delivery_states.size()> letters{};
  /// When the oldest of the backlog was logged. 0 when there is none.
  Millis oldest = 0;

  [[nodiscard]] std::uint64_t on(DeliveryState shelf) const {
    return letters.at(static_cast<std::size_t>(shelf));
  }
  [[nodiscard]] std::uint64_t backlog() const { return unattempted + on(DeliveryState::queued); }
  [[nodiscard]] double oldest_age_seconds() const {
    return oldest == 0 ? 0 : static_cast<double>(now_millis() - oldest) / 1000;
  }
};

/// It points into the tenant.
struct TenantReport {
  const Tenant* tenant;
  LogStats log;
  double events_per_second;
  std::vector<SubscriptionReport> subscriptions{};
};

struct BusReport {
  std::vector<StreamStatus> streams{};
  std::vector<NameStatus> names{};
  std::uint64_t dead_letters = 0;
};

/// Takes the measure of the whole service, the same from any node. Thread-safe. Calls throw Error.
class Monitor {
 public:
  Monitor(Core& core, const JobSupervisor& supervisor) : core_(core), supervisor_(supervisor) {}

  /// A long backlog is counted exactly only as far as the deadline allows, and further next time.
  TenantReport measure(const Tenant& tenant, Deadline deadline);
  BusReport measure_bus();
  [[nodiscard]] std::size_t nodes() const { return supervisor_.nodes(); }

 private:
  struct Survey {
    std::mutex mutex;
    BacklogIndex backlog_index;
  };

  std::shared_ptr<Survey> survey_of(const Tenant& tenant);

  Core& core_;
  const JobSupervisor& supervisor_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Survey>> surveys_;
  std::mutex admin_mutex_;
  std::unique_ptr<Admin> admin_;
};

}  // namespace busway::service
