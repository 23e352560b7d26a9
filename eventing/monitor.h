#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include <busway/admin.h>

#include "eventing/crew/crew.h"
#include "eventing/log/census.h"

namespace busway::eventing {

struct SubscriptionReport {
  const Hook* hook;
  stored::Progress progress;
  /// Events that are owed and have had no attempt, replays included.
  std::uint64_t unattempted = 0;
  /// By Shelf.
  std::array<std::uint64_t, all_shelves.size()> letters{};
  /// When the oldest of the backlog was logged. 0 when there is none.
  Millis oldest = 0;

  [[nodiscard]] std::uint64_t on(Shelf shelf) const {
    return letters.at(static_cast<std::size_t>(shelf));
  }
  [[nodiscard]] std::uint64_t backlog() const { return unattempted + on(Shelf::queued); }
  [[nodiscard]] double oldest_age_seconds() const {
    return oldest == 0 ? 0 : static_cast<double>(now_millis() - oldest) / 1000;
  }
};

/// It points into the tenant.
struct TenantReport {
  const Tenant* tenant;
  Extent log;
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
  Monitor(Core& core, const Crew& crew) : core_(core), crew_(crew) {}

  /// A long backlog is counted exactly only as far as the deadline allows, and further next time.
  TenantReport measure(const Tenant& tenant, Deadline deadline);
  BusReport measure_bus();
  [[nodiscard]] std::size_t nodes() const { return crew_.nodes(); }

 private:
  struct Survey {
    std::mutex mutex;
    Census census;
  };

  std::shared_ptr<Survey> survey_of(const Tenant& tenant);

  Core& core_;
  const Crew& crew_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Survey>> surveys_;
  std::mutex admin_mutex_;
  std::unique_ptr<Admin> admin_;
};

}  // namespace busway::eventing
