#include "service/api/request_memory.h"

namespace busway::service {

void RequestMemory::Reservation::shrink_to(std::size_t bytes) {
  if (of_tenant) of_tenant->shrink_to(bytes);
  of_node.shrink_to(bytes);
}

RequestMemory::Reservation RequestMemory::reserve_small(const std::string& tenant,
                                                        std::size_t bytes) {
  const std::shared_ptr<MemoryBudget> budget = budget_of(tenant);
  return {budget, budget->reserve(bytes), small_.reserve(bytes)};
}

std::optional<RequestMemory::Reservation> RequestMemory::try_reserve_small(
    const std::string& tenant, std::size_t bytes) {
  const std::shared_ptr<MemoryBudget> budget = budget_of(tenant);
  std::optional<MemoryBudget::Reservation> of_tenant = budget->try_reserve(bytes);
  if (!of_tenant) return {};
  std::optional<MemoryBudget::Reservation> of_node = small_.try_reserve(bytes);
  if (!of_node) return {};
  return Reservation{budget, std::move(of_tenant), *std::move(of_node)};
}

std::shared_ptr<MemoryBudget> RequestMemory::budget_of(const std::string& tenant) {
  constexpr std::size_t most_remembered = 4096;
  const MutexLock lock(mutex_);
  if (const auto found = tenants_.find(tenant); found != tenants_.end()) return found->second;
  if (tenants_.size() >= most_remembered)
    std::erase_if(tenants_, [](const auto& entry) { return entry.second.use_count() == 1; });
  return tenants_[tenant] = std::make_shared<MemoryBudget>(small_budget_bytes / 2);
}

}  // namespace busway::service
