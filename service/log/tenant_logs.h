#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "service/config/config_snapshot.h"
#include "service/log/event_log.h"

namespace busway::service {

/// The event log of each tenant, opened when it is first needed. Thread-safe.
class TenantLogs {
 public:
  /// Takes the limits on logs from the options.
  TenantLogs(Store& store, const SecretCipher& cipher, const ServiceOptions& options);
  TenantLogs(const TenantLogs&) = delete;
  TenantLogs& operator=(const TenantLogs&) = delete;
  /// Closes the store, which ends its notifications and makes the remaining appends give up.
  ~TenantLogs() { store_.close(); }

  std::shared_ptr<EventLog> of(const Tenant& tenant);
  /// Creates the tenant's storage, or checks what exists. Throws Error.
  void provision(const std::string& tenant_id);
  /// Frees the logs of deleted tenants, and wakes their remaining watchers so that those can end.
  void close_deleted(const ConfigSnapshot& snapshot);

 private:
  struct OpenLog {
    std::shared_ptr<EventLog> event_log;
    Millis tenant_created = 0;
  };

  [[nodiscard]] std::uint64_t limit_of(std::string_view tenant_id) const {
    return tenant_id == default_tenant ? options_.log_bytes : options_.tenant_log_bytes;
  }

  Store& store_;
  const SecretCipher& cipher_;
  const ServiceOptions& options_;
  Mutex mutex_;
  /// By tenant ID.
  std::map<std::string, OpenLog> logs_ GUARDED_BY(mutex_);
  /// The logs that were replaced since `close_deleted` last ran.
  std::vector<std::shared_ptr<EventLog>> replaced_ GUARDED_BY(mutex_);
  ThreadPool writers_{32, "busway-append"};
};

}  // namespace busway::service
