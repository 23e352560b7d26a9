#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include <busway/options.h>

#include "base/memory_budget.h"

namespace busway::service {

/// Limits the memory that the events of requests take, from parsing until the response. Small
/// requests have a budget of their own, so that they never wait behind a large one. One tenant may
/// take half of it, so that a slow log leaves memory for the others. Thread-safe.
class RequestMemory {
 public:
  /// Gives its bytes back when it is destroyed.
  struct Reservation {
    void shrink_to(std::size_t bytes);

    std::shared_ptr<MemoryBudget> tenant_budget;
    std::optional<MemoryBudget::Reservation> of_tenant;
    MemoryBudget::Reservation of_node;
  };

  // These wait until the bytes are free.
  Reservation reserve_large(std::size_t bytes) { return {nullptr, {}, large_.reserve(bytes)}; }
  Reservation reserve_small(const std::string& tenant, std::size_t bytes);
  /// Empty when `reserve_small` would have to wait.
  std::optional<Reservation> try_reserve_small(const std::string& tenant, std::size_t bytes);

 private:
  static constexpr std::size_t small_budget_bytes = 32 * mebibyte;

  std::shared_ptr<MemoryBudget> budget_of(const std::string& tenant);

  MemoryBudget small_{small_budget_bytes};
  MemoryBudget large_{128 * mebibyte};
  Mutex mutex_;
  std::map<std::string, std::shared_ptr<MemoryBudget>> tenants_ GUARDED_BY(mutex_);
};

}  // namespace busway::service
