#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include <busway/service.h>

#include "eventing/access/directory.h"
#include "eventing/access/rights.h"
#include "eventing/counters.h"
#include "eventing/log/journal.h"
#include "eventing/memory_budget.h"
#include "eventing/webhooks/address_guard.h"

namespace busway::eventing {

/// What the parts of one node share. Thread-safe.
class Core {
 public:
  /// Opens the store, and reads the configuration. Throws Error.
  Core(Bus& own_bus, ServiceOptions given);
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;
  ~Core() { store->close(); }

  std::shared_ptr<Journal> journal(const Tenant& tenant);
  /// Frees what it holds of tenants that are gone, and wakes whatever still watches their logs so
  /// that it can end.
  void keep_journals_of(const View& view);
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
  const Vault vault;
  const Gate gate;
  Directory directory;
  Counters counters;
  // For the events of requests, from their parsing to their answer. Small requests have their own,
  // so that they never wait behind a large one.
  MemoryBudget small_request_memory{32 * mebibyte};
  MemoryBudget large_request_memory{128 * mebibyte};

 private:
  void require_open_secrets(const View& view) const;

  std::mutex mutex_;
  struct Opened {
    std::shared_ptr<Journal> journal;
    Millis created = 0;
  };
  /// By tenant.
  std::map<std::string, Opened> journals_;
  /// Those that were replaced since `keep_journals_of` last ran.
  std::vector<std::shared_ptr<Journal>> retired_;
  ThreadPool writers_{32};
};

}  // namespace busway::eventing
