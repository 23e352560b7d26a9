#pragma once

#include <set>
#include <string>
#include <thread>

#include "service/config/config_cache.h"
#include "service/log/tenant_logs.h"

namespace busway::service {

/// Creates and deletes tenants. Its thread makes sure that `default` exists, finishes deletions
/// that a crash interrupted, and refreshes each tenant's log. Thread-safe. Every call throws Error.
class TenantManager {
 public:
  TenantManager(Store& store, ConfigCache& config, TenantLogs& logs, std::size_t max_tenants,
                const Logger& logger);

  /// Throws `conflict` if the name is taken.
  stored::Tenant create_tenant(const std::string& name);
  /// Stops the tenant's deliveries and erases all its data.
  void delete_tenant(const std::string& name);

 private:
  void ensure_default_tenant();
  void finish_deletion(const stored::Tenant& tenant);
  void maintain(const std::stop_token& stop);
  void start_tick(const Tenant& tenant);

  Store& store_;
  ConfigCache& config_;
  TenantLogs& logs_;
  const std::size_t max_tenants_;
  const Logger& logger_;
  Mutex mutex_;
  /// The IDs of the tenants whose tick has not finished. A log that does not answer delays only its
  /// own.
  std::set<std::string> ticking_ GUARDED_BY(mutex_);
  ThreadPool tickers_{4, "busway-tick"};
  std::jthread thread_;
};

}  // namespace busway::service
