#include "bindings/nats/group_state/group_expiry.h"

#include "bindings/nats/group_state/consumer_groups.h"
#include "bindings/nats/namespace/record_codec.h"
#include "bus/delivery/log.h"

namespace busway::nats {

void set_expiry(NamespaceClient& client, const jetstream::Api& api, const std::string& consumer,
                std::chrono::milliseconds after) {
  const std::string subject = client.layout().state_subject("expiry", consumer);
  if (after == std::chrono::milliseconds::max()) {
    client.records(api).erase(subject);
    return;
  }
  records::Expiry expiry;
  expiry.set_after_millis(after.count());
  client.records(api).put(subject, encode_record(std::move(expiry)));
}

void renew_expiry(NamespaceClient& client, const jetstream::Api& api, const std::string& consumer) {
  const jetstream::Records records = client.records(api);
  if (const auto stored = records.get(client.layout().state_subject("expiry", consumer))) {
    // A conflict means that another member has just written it.
    std::ignore = records.replace(stored->subject, stored->sequence, stored->data);
  }
}

void delete_expired_groups(NamespaceClient& client, const jetstream::Api& api,
                           PeerDiscovery& peers) {
  using std::chrono::milliseconds;
  const Layout& layout = client.layout();
  const jetstream::Records records = client.records(api);
  const auto expiries = records.list(layout.state_subject("expiry", "*"));
  if (expiries.empty()) return;
  const auto now = api.stream(layout.state_stream).server_time.to_chrono<milliseconds>();
  for (const jetstream::StoredMessage& stored : expiries) {
    const milliseconds after(decode_record<records::Expiry>(stored).after_millis());
    const auto is_recent = [&](Time time) { return now - time.to_chrono<milliseconds>() <= after; };
    if (is_recent(stored.time)) continue;
    // A leader that was killed has not renewed the expiry, but it renewed its lease until then.
    const std::string consumer = stored.subject.substr(stored.subject.rfind('.') + 1);
    const auto lease = records.get(layout.state_subject("lease", consumer));
    if ((lease && is_recent(lease->time)) || peers.anyone_runs(consumer)) continue;
    if (const auto latest = records.get(stored.subject);
        !latest || latest->sequence != stored.sequence)
      continue;
    ConsumerGroups(client, api).remove(consumer);
    log(client.options(), LogLevel::warning,
        "consumer group {} had no member for longer than its expire_after, and was deleted with "
        "its backlog",
        quote(unescape_group_name(consumer)));
  }
}

}  // namespace busway::nats
