#include "service/log/tenant_manager.h"

#include "base/thread.h"
#include "base/uuid.h"
#include "bus/delivery/log.h"

namespace busway::service {
namespace {

constexpr auto maintenance_interval = 2s;
constexpr std::chrono::milliseconds abandoned_deletion = 30s;

stored::Tenant registration_of(std::string_view name, std::string_view id) {
  stored::Tenant tenant;
  tenant.set_name(std::string(name));
  tenant.set_id(std::string(id));
  tenant.set_created(now_millis());
  return tenant;
}

}  // namespace

void TenantManager::ensure_default_tenant() {
  if (config_.current()->named(default_tenant) != nullptr) return;
  logs_.provision(std::string(default_tenant));
  config_.update(key_of_tenant(default_tenant), [](const std::string& present) {
    return present.empty() ? encode_record(registration_of(default_tenant, default_tenant))
                           : present;
  });
}

void TenantManager::finish_deletion(const stored::Tenant& tenant) {
  for (KeyValueStore* records : {&store_.config(), &store_.progress()}) {
    for (const Record& record : records->changed_since(0, tenant.id())) records->purge(record);
  }
  store_.erase_tenant(tenant.id());
  config_.update(key_of_tenant(tenant.name()), [&](const std::string& present) {
    return present.empty() || decode<stored::Tenant>(present).id() == tenant.id() ? "" : present;
  });
}

stored::Tenant TenantManager::create_tenant(const std::string& name) {
  const auto refuse_taken = [&] {
    fail(ErrorCode::conflict, "the tenant {} exists, or is still being deleted", quote(name));
  };
  const ConfigSnapshotPtr snapshot = config_.refresh();
  if (snapshot->registrations().contains(key_of_tenant(name))) refuse_taken();
  if (snapshot->registrations().size() >= max_tenants_) {
    fail(ErrorCode::conflict, "there are {} tenants, which is the limit; --max-tenants raises it",
         snapshot->registrations().size());
  }
  stored::Tenant tenant = registration_of(name, random_token());
  bool may_be_registered = false;
  try {
    logs_.provision(tenant.id());
    config_.update(key_of_tenant(name), [&](const std::string& present) {
      may_be_registered = present.empty();
      if (!may_be_registered) refuse_taken();
      return encode_record(tenant);
    });
  } catch (const Error&) {
    if (!may_be_registered) store_.erase_tenant(tenant.id());
    throw;
  }
  return tenant;
}

void TenantManager::delete_tenant(const std::string& name) {
  if (name == default_tenant) fail(ErrorCode::conflict, "the tenant default always exists");
  stored::Tenant tenant;
  config_.update(key_of_tenant(name), [&](const std::string& present) {
    if (present.empty()) fail(ErrorCode::not_found, "there is no tenant {}", quote(name));
    tenant = decode<stored::Tenant>(present);
    tenant.set_deleted(now_millis());
    return encode_record(tenant);
  });
  config_.wait_for_other_nodes();
  finish_deletion(tenant);
}

TenantManager::TenantManager(Store& store, ConfigCache& config, TenantLogs& logs,
                             std::size_t max_tenants, const Logger& logger)
    : store_(store), config_(config), logs_(logs), max_tenants_(max_tenants), logger_(logger) {
  ensure_default_tenant();
  thread_ = start_thread("busway-tenants", [this](const std::stop_token& stop) {
    do {
      try {
        maintain(stop);
      } catch (const Error& error) {
        report(logger_, LogLevel::info, "tenant maintenance is waiting for the store: {}",
               error.what());
      }
    } while (sleep_until(deadline_after(maintenance_interval), stop));
  });
}

void TenantManager::start_tick(const Tenant& tenant) {
  if (const MutexLock lock(mutex_); !ticking_.insert(tenant.id).second) return;
  tickers_.add([this, id = tenant.id, name = tenant.name, event_log = logs_.of(tenant)] {
    try {
      if (config_.is_reachable()) event_log->tick();
    } catch (const Error& error) {
      if (config_.is_reachable())
        report(logger_, LogLevel::warning, "the tenant {}: {}", quote(name), error.what());
    }
    const MutexLock lock(mutex_);
    ticking_.erase(id);
  });
}

void TenantManager::maintain(const std::stop_token& stop) {
  ensure_default_tenant();
  const ConfigSnapshotPtr snapshot = config_.current();
  logs_.close_deleted(*snapshot);
  for (const auto& [key, registration] : snapshot->registrations()) {
    if (stop.stop_requested()) return;
    try {
      if (const Tenant* tenant = snapshot->with_id(registration->id())) {
        start_tick(*tenant);
      } else if (now_millis() - registration->deleted() > abandoned_deletion.count()) {
        finish_deletion(*registration);
      }
    } catch (const Error& error) {
      if (!config_.is_reachable()) throw;
      report(logger_, LogLevel::warning, "the tenant {}: {}", quote(registration->name()),
             error.what());
    }
  }
  config_.purge_old_tombstones();
}

}  // namespace busway::service
