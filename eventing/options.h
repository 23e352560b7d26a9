#pragma once

#include <busway/service.h>

namespace busway::eventing {

/// Throws Error on whatever can be told to be wrong without opening anything.
void check_options(const ServiceOptions& options);

}  // namespace busway::eventing
