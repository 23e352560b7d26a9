#pragma once

#include <busway/service.h>

namespace busway::service {

/// Throws Error on any mistake that can be found without opening a file or a connection.
void check_options(const ServiceOptions& options);

}  // namespace busway::service
