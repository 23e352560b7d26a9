#include "service/tenants.h"

#include "base/uuid.h"

namespace busway::service {
namespace {

constexpr auto round_interval = 2s;
constexpr std::chrono::milliseconds abandoned_deletion = 30s;

stored::Tenant registration_of(std::string_view name, std::string_view id) {
  stored::Tenant tenant;
  tenant.set_name(std::string(name));
  tenant.set_id(std::string(id));
  tenant.set_created(now_millis());
  return tenant;
}

void ensure_default_tenant(Core& core) {
  if (core.config_cache.current()->named(default_tenant) != nullptr) return;
  core.store->create_tenant(std::string(default_tenant), core.log_limit(default_tenant));
  core.config_cache.rewrite(key_of_tenant(default_tenant), [](const std::string& present) {
    return present.empty() ? encode(registration_of(default_tenant, default_tenant)) : present;
  });
}

void finish_deletion(Core& core, const stored::Tenant& tenant) {
  for (KeyValueStore* records : {&core.store->config(), &core.store->progress()}) {
    for (const Record& record : records->changed_since(0, tenant.id())) records->purge(record);
  }
  core.store->erase_tenant(tenant.id());
  core.config_cache.rewrite(key_of_tenant(tenant.name()), [&](const std::string& present) {
    return present.empty() || decode<stored::Tenant>(present).id() == tenant.id() ? "" : present;
  });
}

}  // namespace

stored::Tenant create_tenant(Core& core, const std::string& name) {
  const auto refuse_taken = [&] {
    fail(ErrorCode::conflict, "the tenant {} exists, or is still being deleted", quote(name));
  };
  const ConfigSnapshotPtr view = core.config_cache.refresh();
  if (view->registrations().contains(key_of_tenant(name))) refuse_taken();
  if (view->registrations().size() >= core.options.max_tenants) {
    fail(ErrorCode::conflict, "there are {} tenants, which is the limit; --max-tenants raises it",
         view->registrations().size());
  }
  stored::Tenant tenant = registration_of(name, random_token());
  bool may_be_registered = false;
  try {
    core.store->create_tenant(tenant.id(), core.log_limit(tenant.id()));
    core.config_cache.rewrite(key_of_tenant(name), [&](const std::string& present) {
      may_be_registered = present.empty();
      if (!may_be_registered) refuse_taken();
      return encode(tenant);
    });
  } catch (const Error&) {
    if (!may_be_registered) core.store->erase_tenant(tenant.id());
    throw;
  }
  return tenant;
}

void delete_tenant(Core& core, const std::string& name) {
  if (name == default_tenant) fail(ErrorCode::conflict, "the tenant default always exists");
  stored::Tenant tenant;
  core.config_cache.rewrite(key_of_tenant(name), [&](const std::string& present) {
    if (present.empty()) fail(ErrorCode::not_found, "there is no tenant {}", quote(name));
    tenant = decode<stored::Tenant>(present);
    tenant.set_deleted(now_millis());
    return encode(tenant);
  });
  core.config_cache.wait_for_other_nodes();
  finish_deletion(core, tenant);
}

TenantMaintainer::TenantMaintainer(Core& core) : core_(core) {
  ensure_default_tenant(core);
  thread_ = std::jthread([this](const std::stop_token& stop) {
    do {
      try {
        make_round(stop);
      } catch (const Error& error) {
        core_.log(LogLevel::info, "upkeep waits for the store: {}", error.what());
      }
    } while (sleep_until(deadline_after(round_interval), stop));
  });
}

void TenantMaintainer::make_round(const std::stop_token& stop) {
  ensure_default_tenant(core_);
  const ConfigSnapshotPtr view = core_.config_cache.current();
  core_.keep_event_logs_of(*view);
  for (const auto& [key, registration] : view->registrations()) {
    if (stop.stop_requested()) return;
    try {
      if (const Tenant* tenant = view->with_id(registration->id())) {
        core_.event_log(*tenant)->tick();
      } else if (now_millis() - registration->deleted() > abandoned_deletion.count()) {
        finish_deletion(core_, *registration);
      }
    } catch (const Error& error) {
      if (!core_.config_cache.is_reachable()) throw;
      core_.log(LogLevel::warning, "the tenant {}: {}", quote(registration->name()), error.what());
    }
  }
  core_.config_cache.tidy();
}

}  // namespace busway::service
