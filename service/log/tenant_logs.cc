#include "service/log/tenant_logs.h"

namespace busway::service {

TenantLogs::TenantLogs(Store& store, const SecretCipher& cipher, const ServiceOptions& options)
    : store_(store), cipher_(cipher), options_(options) {
  store.on_append([this](const std::string& tenant, std::uint64_t last) {
    MutexLock lock(mutex_);
    const auto found = logs_.find(tenant);
    const std::shared_ptr<EventLog> event_log =
        found == logs_.end() ? nullptr : found->second.event_log;
    lock.unlock();
    if (event_log) event_log->advance_to(last);
  });
}

std::shared_ptr<EventLog> TenantLogs::of(const Tenant& tenant) {
  const MutexLock lock(mutex_);
  auto& [event_log, tenant_created] = logs_[tenant.id];
  if (!event_log || tenant.created > tenant_created) {
    if (event_log) replaced_.push_back(event_log);
    tenant_created = tenant.created;
    event_log = std::make_shared<EventLog>(
        store_.open_tenant(tenant.id, limit_of(tenant.id)),
        std::make_unique<Overflow>(store_, tenant.id, limit_of(tenant.id),
                                   options_.overflow_factor),
        std::make_unique<DeliveryHistory>(store_, tenant.id, limit_of(tenant.id), cipher_,
                                          options_.logger),
        writers_, options_.max_durable_events);
  }
  return event_log;
}

void TenantLogs::provision(const std::string& tenant_id) {
  store_.create_tenant(tenant_id, limit_of(tenant_id));
}

void TenantLogs::close_deleted(const ConfigSnapshot& snapshot) {
  MutexLock lock(mutex_);
  // The snapshot may predate a new tenant, so a log that is in use is never freed.
  std::erase_if(logs_, [&](const auto& log) {
    return snapshot.with_id(log.first) == nullptr && log.second.event_log.use_count() == 1;
  });
  std::vector<std::shared_ptr<EventLog>> outdated = std::exchange(replaced_, {});
  for (const auto& [id, log] : logs_) {
    if (snapshot.with_id(id) == nullptr) outdated.push_back(log.event_log);
  }
  lock.unlock();
  for (const std::shared_ptr<EventLog>& event_log : outdated) event_log->wake_watchers();
}

}  // namespace busway::service
