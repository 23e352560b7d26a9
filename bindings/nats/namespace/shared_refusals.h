#pragma once

#include "bindings/nats/namespace/namespace_client.h"
#include "bus/delivery/dead_letter_store.h"

// The refusals of TenantBudgets are kept in the metadata of the event stream, which every bus reads
// every two seconds.
namespace busway::nats {

TenantRefusals refusals_in(const jetstream::StreamInfo& events);
/// Throws Error.
void store_refusal(NamespaceClient& client, std::string_view tenant,
                   const std::optional<TenantRefusal>& refusal);

}  // namespace busway::nats
