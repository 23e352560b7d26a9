#pragma once

#include "bindings/admin/admin_backend.h"

namespace busway::nats {

/// Connects to a namespace. Throws Error.
std::unique_ptr<AdminBackend> open_admin(std::string_view address,
                                         const std::shared_ptr<const BusOptions>& options);

}  // namespace busway::nats
