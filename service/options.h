#pragma once

#include <busway/service.h>

namespace busway::service {

/// Throws Error on whatever can be told to be wrong without opening anything.
void check_options(const ServiceOptions& options);

}  // namespace busway::service
