#pragma once

#include <string>
#include <string_view>

#include "jetstream/connection.h"

namespace busway::nats {

struct Address {
  jetstream::ConnectOptions connect;
  std::string name_space;
};

/// Reads `nats://[user:password@]host[:port][,more hosts][/namespace][?domain=name]`, or the same
/// with `tls://`. Throws Error, whose message never repeats a secret.
Address parse_address(std::string_view text, const Credentials& credentials);

}  // namespace busway::nats
