#pragma once

#include "bindings/admin/admin_backend.h"

namespace busway::journal {

/// Each call uses the journal of a bus in this process if there is one, and otherwise opens the
/// folder just for that call. Throws Error.
std::unique_ptr<AdminBackend> open_admin(std::string_view address,
                                         const std::shared_ptr<const BusOptions>& options);

}  // namespace busway::journal
