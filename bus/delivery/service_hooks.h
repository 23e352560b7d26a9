#pragma once

#include <memory>

#include <busway/bus.h>

#include "base/clock.h"
#include "base/storage_codec.h"

// What the service needs of a bus beyond its public calls. A Bus that `open` did not make gets the
// nearest public behaviour.
namespace busway {

/// As Bus::add_dead_letter, and counts the dead letter toward its tenant's share. See
/// TenantBudgets. Throws `full` if the tenant is unknown, and such tenants have used their share.
void add_tenant_dead_letter(Bus& bus, DeadLetter dead_letter, bool is_tenant_known,
                            const CallContext& context);

/// Encrypts as the bus's namespace does, and follows changes of its key.
std::shared_ptr<const StorageCodec> storage_codec_of(Bus& bus);

}  // namespace busway
