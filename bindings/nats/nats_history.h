#pragma once

#include "bindings/admin/stored_history.h"
#include "bindings/nats/namespace/namespace_client.h"

namespace busway::nats {

/// The client must outlive the result. Throws `not_found` if no bus has opened the namespace.
std::unique_ptr<StoredHistory> open_history(NamespaceClient& client);

}  // namespace busway::nats
