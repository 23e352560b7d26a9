#pragma once

#include "bindings/nats/namespace/namespace_client.h"

namespace busway::nats {

/// The first sequence from which the stream has every event. A group's backlog can keep older ones
/// of its own channels. Throws Error.
std::uint64_t first_untrimmed(NamespaceClient& client, const jetstream::Api& api,
                              const jetstream::StreamInfo& stream);

/// Call before trimming some channels up to the sequence. Throws Error.
void note_trimmed_through(NamespaceClient& client, const jetstream::Api& api,
                          const jetstream::StreamInfo& stream, std::uint64_t sequence);

}  // namespace busway::nats
