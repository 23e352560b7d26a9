#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include <busway/admin.h>

#include "service/jobs/job_supervisor.h"
#include "service/log/backlog_index.h"

namespace busway::service {

struct SubscriptionReport {
  const Webhook* webhook;
  stored::Progress progress;
  /// Events in the log that have had no attempt yet, replays included.
  std::uint64_t unattempted = 0;
  /// The number of delivery records, indexed by DeliveryState.
  std::array<std::uint64_t, all_delivery_states.size()> record_counts{};
  /// When the oldest of the backlog was logged. 0 when there is none.
  Millis oldest = 0;
  OverflowShare overflow{};
  /// The events that it has missed because of `when_full: skip`.
  std::uint64_t skipped = 0;

  [[nodiscard]] std::uint64_t count(DeliveryState state) const {
    return record_counts.at(static_cast<std::size_t>(state));
  }
  [[nodiscard]] std::uint64_t backlog() const {
    return overflow.events + unattempted + count(DeliveryState::queued);
  }
  [[nodiscard]] double oldest_age_seconds() const {
    return oldest == 0 ? 0 : static_cast<double>(now_millis() - oldest) / 1000;
  }
};

/// It has pointers into the tenant, which must outlive it.
struct TenantReport {
  const Tenant* tenant;
  LogStats log;
  double events_per_second;
  std::uint64_t overflow_budget;
  std::uint64_t overflow_bytes = 0;
  std::vector<SubscriptionReport> subscriptions{};
};

struct BusReport {
  std::vector<StreamStatus> streams{};
  std::vector<NameStatus> names{};
  std::uint64_t dead_letters = 0;
};

/// Gathers the figures for the status and the metrics. They cover the whole service, so every node
/// reports the same. Thread-safe. Calls throw Error.
class Monitor {
 public:
  /// Takes the address of the bus from the options.
  Monitor(ConfigCache& config, TenantLogs& logs, KeyValueStore& progress_store,
          const JobSupervisor& supervisor, Bus& bus, const ServiceOptions& options)
      : config_(config),
        logs_(logs),
        progress_store_(progress_store),
        supervisor_(supervisor),
        bus_(bus),
        options_(options) {}

  /// A long backlog is counted exactly only as far as the deadline allows. The next call continues
  /// from there.
  TenantReport measure(const Tenant& tenant, Deadline deadline);
  BusReport measure_bus();
  [[nodiscard]] std::size_t nodes() const { return supervisor_.nodes(); }

 private:
  struct TenantIndex {
    Mutex mutex;
    BacklogIndex backlog_index GUARDED_BY(mutex);
  };

  std::shared_ptr<TenantIndex> index_for(const Tenant& tenant);

  ConfigCache& config_;
  TenantLogs& logs_;
  KeyValueStore& progress_store_;
  const JobSupervisor& supervisor_;
  Bus& bus_;
  const ServiceOptions& options_;
  Mutex mutex_;
  std::map<std::string, std::shared_ptr<TenantIndex>> indexes_ GUARDED_BY(mutex_);
  Mutex admin_mutex_;
  std::unique_ptr<Admin> admin_ GUARDED_BY(admin_mutex_);
};

}  // namespace busway::service
