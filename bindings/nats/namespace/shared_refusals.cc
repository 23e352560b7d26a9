#include "bindings/nats/namespace/shared_refusals.h"

#include "base/crypto.h"
#include "bindings/nats/namespace/record_codec.h"

namespace busway::nats {

TenantRefusals read_refusals(NamespaceClient& client, const jetstream::Api& api) {
  TenantRefusals refusals;
  for (const jetstream::StoredMessage& stored :
       client.records(api).list(client.layout().state_subject("refused", "*"))) {
    const auto record = decode_record<records::RefusedTenant>(stored);
    refusals[record.tenant()] = {record.dead_letter(),
                                 record.subscriber(),
                                 {record.channels().begin(), record.channels().end()}};
  }
  return refusals;
}

void store_refusal(NamespaceClient& client, std::string_view tenant,
                   const std::optional<TenantRefusal>& refusal) {
  const jetstream::Records state = client.records(client.api(std::chrono::seconds(5)));
  const std::string subject = client.layout().state_subject("refused", hex(tenant));
  if (!refusal) {
    state.erase(subject);
    return;
  }
  records::RefusedTenant record;
  *record.mutable_tenant() = tenant;
  record.set_dead_letter(refusal->dead_letter);
  record.set_subscriber(refusal->subscriber);
  record.mutable_channels()->Add(refusal->channels.begin(), refusal->channels.end());
  state.put(subject, encode_record(std::move(record)));
}

}  // namespace busway::nats
