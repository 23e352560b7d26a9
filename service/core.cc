#include "service/core.h"

#include "service/config/service_keys.h"

namespace busway::service {
namespace {

// Keys are saved only in a folder that is this node's.
std::unique_ptr<Store> open_store(ServiceOptions& options) {
  std::unique_ptr<Store> store = options.data.empty() ? nullptr : open_sqlite_store(options);
  complete_own_keys(options);
  return store ? std::move(store) : open_jetstream_store(options);
}

}  // namespace

Core::Core(Bus& own_bus, ServiceOptions given)
    : bus(own_bus),
      options(std::move(given)),
      guard(options.allowed_endpoints),
      store(open_store(options)),
      cipher(options.master_keys),
      authenticator(options.admin_keys),
      config_cache(*store, cipher) {
  require_open_secrets(*config_cache.refresh());
  store->on_append([this](const std::string& tenant, std::uint64_t last) {
    std::unique_lock lock(mutex_);
    const auto found = event_logs_.find(tenant);
    const std::shared_ptr<EventLog> event_log =
        found == event_logs_.end() ? nullptr : found->second.event_log;
    lock.unlock();
    if (event_log) event_log->reach(last);
  });
}

void Core::require_open_secrets(const ConfigSnapshot& view) const {
  for (const Tenant* tenant : view.tenants()) {
    for (const auto& [id, secrets] : tenant->secrets) {
      if (secrets->signing) continue;
      refuse(
          "no master key opens the stored secret of the subscription {}; add the key that sealed "
          "it to BUSWAY_MASTER_KEY, which has {}",
          id, options.master_keys.size());
    }
  }
}

std::shared_ptr<EventLog> Core::event_log(const Tenant& tenant) {
  const std::scoped_lock lock(mutex_);
  auto& [event_log, created] = event_logs_[tenant.id];
  if (!event_log || tenant.created > created) {
    if (event_log) retired_.push_back(event_log);
    created = tenant.created;
    event_log = std::make_shared<EventLog>(store->open_tenant(tenant.id, log_limit(tenant.id)),
                                           writers_, options.max_durable_events);
  }
  return event_log;
}

// A view can be older than a journal, so only one that nobody uses may go.
void Core::keep_event_logs_of(const ConfigSnapshot& view) {
  std::unique_lock lock(mutex_);
  std::erase_if(event_logs_, [&](const auto& opened) {
    return view.with_id(opened.first) == nullptr && opened.second.event_log.use_count() == 1;
  });
  std::vector<std::shared_ptr<EventLog>> outdated = std::exchange(retired_, {});
  for (const auto& [id, opened] : event_logs_) {
    if (view.with_id(id) == nullptr) outdated.push_back(opened.event_log);
  }
  lock.unlock();
  for (const std::shared_ptr<EventLog>& event_log : outdated) event_log->wake_watchers();
}

}  // namespace busway::service
