#pragma once

#include <array>
#include <chrono>
#include <string>

#include "jetstream/connection.h"

namespace busway::jetstream {

/// What a server says in the INFO line with which it begins every connection.
struct Greeting {
  /// The version as the server spells it, and as major, minor and patch numbers.
  std::string version_text;
  std::array<int, 3> version{};
  /// False on a leaf node that only forwards requests to the JetStream of another server.
  bool has_jetstream = false;
  /// The server is configured with `handshake_first`: it greets only after the TLS handshake.
  bool after_tls = false;
};

/// Reads the greeting of the server at host:port on a short connection of its own, because nats.c
/// does not reveal it. With TLS, it begins the handshake when no greeting has come after
/// `wait_before_tls`. It sends no secret, so it does not check the certificate. Throws Error.
Greeting read_greeting(const std::string& server, const ConnectOptions& options,
                       std::chrono::milliseconds wait_before_tls);

}  // namespace busway::jetstream
