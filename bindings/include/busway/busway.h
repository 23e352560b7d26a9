// Start here. `open` gives a Bus; <busway/bus.h> says what a Bus does.
#pragma once

#include <memory>
#include <string_view>

#include <busway/bus.h>
#include <busway/payloads.h>

namespace busway {

/// Opens a bus. Throws Error.
///
///   inproc://                          a new bus within this process
///   file:///var/lib/shop/bus           the same, with everything kept in that folder
///   nats://host:4222                   JetStream, in the namespace "busway"
///   tls://a:4222,b:4222,c/staging      a list of servers, TLS only, and a namespace
///   nats://leaf:4222?domain=hub        through a leaf node, in the JetStream domain "hub"
///
/// It waits up to `options.jetstream.connect_timeout` for a server that is not up yet, and creates
/// the streams that are missing.
[[nodiscard]] std::unique_ptr<Bus> open(std::string_view address, BusOptions options = {});

}  // namespace busway
