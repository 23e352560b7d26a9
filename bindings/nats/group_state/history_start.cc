#include "bindings/nats/group_state/history_start.h"

#include "bindings/nats/group_state/consumer_groups.h"
#include "bindings/nats/namespace/record_codec.h"

namespace busway::nats {

std::uint64_t first_untrimmed(NamespaceClient& client, const jetstream::Api& api,
                              const jetstream::StreamInfo& stream) {
  const bool has_holes = stream.messages > 0 && stream.messages <= stream.last - stream.first;
  const auto stored =
      has_holes ? client.records(api).get(client.layout().state_subject("trimmed", "events"))
                : std::nullopt;
  if (!stored) return stream.first;
  return std::max(stream.first,
                  sequence_after(decode_record<records::Trimmed>(*stored).through(), stream));
}

void note_trimmed_through(NamespaceClient& client, const jetstream::Api& api,
                          const jetstream::StreamInfo& stream, std::uint64_t sequence) {
  if (sequence < first_untrimmed(client, api, stream)) return;
  records::Trimmed trimmed;
  *trimmed.mutable_through() = position_at(sequence, stream);
  client.records(api).put(client.layout().state_subject("trimmed", "events"),
                          encode_record(std::move(trimmed)));
}

}  // namespace busway::nats
