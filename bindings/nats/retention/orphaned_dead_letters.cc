#include "bindings/nats/retention/orphaned_dead_letters.h"

#include "bindings/nats/namespace/stored_dead_letters.h"
#include "bus/delivery/subscriber_config.h"

namespace busway::nats {

void delete_orphaned_dead_letters(NamespaceClient& client, const jetstream::Api& api,
                                  PeerDiscovery& peers) {
  const Layout& layout = client.layout();
  for (const auto& [subject, count] :
       api.count_by_subject(layout.dead_stream, layout.dead_subject("*"))) {
    const std::string consumer = subject.substr(subject.rfind('.') + 1);
    if (consumer.starts_with(unnamed_prefix) &&
        !api.find_consumer(layout.events_stream, consumer) && !peers.anyone_runs(consumer)) {
      StoredDeadLetters(client).remove_all(api, consumer);
    }
  }
}

}  // namespace busway::nats
