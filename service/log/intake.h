#pragma once

#include <exception>
#include <functional>
#include <string_view>
#include <vector>

#include <busway/receipt.h>

#include "service/core.h"

// The rules for what enters a log.
namespace busway::service {

bool is_durable_for(const Tenant& tenant, std::string_view type);

/// Checks the event against the tenant's schemas, and marks it durable where it is. On other
/// channels, the entry's ID is the event's unique_id(). Throws Error.
NewEntry make_entry(Core& core, const Tenant& tenant, const Event& event, unsigned marks,
                    Millis now);

using Receipts = std::vector<Receipt>;
/// Does not block. `done` gets a failure, or a receipt for each entry.
void submit(Core& core, const Tenant& tenant, std::vector<NewEntry> entries,
            std::function<void(const std::exception_ptr&, Receipts)> done);
/// The same, waiting. Throws Error.
Receipts submit_and_wait(Core& core, const Tenant& tenant, std::vector<NewEntry> entries);

}  // namespace busway::service
