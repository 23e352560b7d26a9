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

/// The name of a bus's journal within its folder.
inline constexpr const char* journal_file = "journal.db";
/// The consumer group through which the service logs events of the bus.
inline constexpr std::string_view capture_name = "busway-capture";

/// A bus that stores nothing begins to keep the events that the service relays, and its dead
/// letters, in a journal in the folder. Its consumer groups then get those events across restarts.
/// That lasts until the bus is destroyed. Any other bus ignores the call. Throws Error.
void keep_logged_events_in(Bus& bus, const std::string& folder);

/// Encrypts as the bus's namespace does, and follows changes of its key.
std::shared_ptr<const StorageCodec> storage_codec_of(Bus& bus);

}  // namespace busway
