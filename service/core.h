#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include <busway/service.h>

#include "base/memory_budget.h"
#include "service/config/authorization.h"
#include "service/config/config_cache.h"
#include "service/counters.h"
#include "service/log/event_log.h"
#include "service/webhooks/address_guard.h"

namespace busway::service {

/// What the parts of one node share. Thread-safe.
class Core {
 public:
  /// Opens the store, and reads the configuration. Throws Error.
  Core(Bus& own_bus, ServiceOptions given);
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;
  ~Core() { store->close(); }

  std::shared_ptr<EventLog> event_log(const Tenant& tenant);
  /// Frees what it holds of tenants that are gone, and wakes whatever still watches their logs so
  /// that it can end.
  void keep_event_logs_of(const ConfigSnapshot& view);
  [[nodiscard]] std::uint64_t log_limit(std::string_view tenant_id) const {
    return tenant_id == default_tenant ? options.log_bytes : options.tenant_log_bytes;
  }

  template <class... Arguments>
  void log(LogLevel level, fmt::format_string<Arguments...> format,
           Arguments&&... arguments) const {
    report(options.logger, level, format, std::forward<Arguments>(arguments)...);
  }

  Bus& bus;
  ServiceOptions options;
  const AddressGuard guard;
  const std::unique_ptr<Store> store;
  const SecretCipher cipher;
  const Authenticator authenticator;
  ConfigCache config_cache;
  Counters counters;
  // For the events of requests, from their parsing to their answer. Small requests have their own,
  // so that they never wait behind a large one.
  MemoryBudget small_request_memory{32 * mebibyte};
  MemoryBudget large_request_memory{128 * mebibyte};

 private:
  void require_open_secrets(const ConfigSnapshot& view) const;

  std::mutex mutex_;
  struct Opened {
    std::shared_ptr<EventLog> event_log;
    Millis created = 0;
  };
  /// By tenant.
  std::map<std::string, Opened> event_logs_;
  /// Those that were replaced since `keep_event_logs_of` last ran.
  std::vector<std::shared_ptr<EventLog>> retired_;
  ThreadPool writers_{32};
};

}  // namespace busway::service
