#pragma once

#include <nats/nats.h>

namespace busway::jetstream {

/// Turns TLS on, with no certificate authority trusted until the caller loads one. Call it before
/// any other TLS option is set. Throws Error.
void require_tls_without_system_authorities(natsOptions* options);

}  // namespace busway::jetstream
