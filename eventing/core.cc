#include "eventing/core.h"

#include "eventing/access/own_keys.h"

namespace busway::eventing {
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
      vault(options.master_keys),
      gate(options.admin_keys),
      directory(*store, vault) {
  require_open_secrets(*directory.refresh());
  store->on_append([this](const std::string& tenant, std::uint64_t last) {
    std::unique_lock lock(mutex_);
    const auto found = journals_.find(tenant);
    const std::shared_ptr<Journal> journal =
        found == journals_.end() ? nullptr : found->second.journal;
    lock.unlock();
    if (journal) journal->reach(last);
  });
}

void Core::require_open_secrets(const View& view) const {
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

std::shared_ptr<Journal> Core::journal(const Tenant& tenant) {
  const std::scoped_lock lock(mutex_);
  auto& [journal, created] = journals_[tenant.id];
  if (!journal || tenant.created > created) {
    if (journal) retired_.push_back(journal);
    created = tenant.created;
    journal = std::make_shared<Journal>(store->open_tenant(tenant.id, log_limit(tenant.id)),
                                        writers_, options.max_durable_events);
  }
  return journal;
}

// A view can be older than a journal, so only one that nobody uses may go.
void Core::keep_journals_of(const View& view) {
  std::unique_lock lock(mutex_);
  std::erase_if(journals_, [&](const auto& opened) {
    return view.with_id(opened.first) == nullptr && opened.second.journal.use_count() == 1;
  });
  std::vector<std::shared_ptr<Journal>> outdated = std::exchange(retired_, {});
  for (const auto& [id, opened] : journals_) {
    if (view.with_id(id) == nullptr) outdated.push_back(opened.journal);
  }
  lock.unlock();
  for (const std::shared_ptr<Journal>& journal : outdated) journal->wake_watchers();
}

}  // namespace busway::eventing
