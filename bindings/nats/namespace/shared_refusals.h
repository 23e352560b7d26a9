#pragma once

#include "bindings/nats/namespace/namespace_client.h"
#include "bus/delivery/dead_letter_store.h"

// The refusals of TenantBudgets, as records that every bus of the namespace reads. Both calls throw
// Error.
namespace busway::nats {

TenantRefusals read_refusals(NamespaceClient& client, const jetstream::Api& api);
void store_refusal(NamespaceClient& client, std::string_view tenant,
                   const std::optional<TenantRefusal>& refusal);

}  // namespace busway::nats
