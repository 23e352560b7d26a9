#include "bindings/nats/retention/trimming.h"

#include <algorithm>

#include "bindings/nats/groups/consumer_groups.h"
#include "jetstream/stream_search.h"

namespace busway::nats {

double owed_share(const jetstream::StreamInfo& stream, std::uint64_t first_unacknowledged) {
  if (!stream.max_bytes || stream.messages == 0 || first_unacknowledged > stream.last) return 0;
  const double messages =
      std::min(1.0, double(stream.last + 1 - first_unacknowledged) / double(stream.messages));
  return messages * double(stream.bytes) / double(*stream.max_bytes);
}

std::vector<jetstream::ConsumerInfo> all_consumers(NamespaceClient& client,
                                                   const jetstream::Api& api,
                                                   const jetstream::StreamInfo& stream) {
  // The consumers are read before the groups' records. A group whose consumer is missing because it
  // is being replaced has already written its record, so it cannot be missed in both.
  auto consumers = api.consumers(client.layout().events_stream);
  for (const auto& [consumer, group] : ConsumerGroups(client, api).all()) {
    const auto is_its_own = [&wanted = consumer](const auto& info) {
      return info.config.name == wanted;
    };
    if (group.changing().empty() && std::ranges::any_of(consumers, is_its_own)) continue;
    std::erase_if(consumers, is_its_own);
    const std::uint64_t floor = sequence_after(group.resume_after(), stream) - 1;
    jetstream::ConsumerInfo placeholder{
        {.name = consumer, .durable = true, .filters = {}}, floor, floor, stream.last - floor};
    for (const auto& channel : group.channels()) {
      placeholder.config.filters.push_back(client.layout().event_filter(channel.pattern()));
    }
    placeholder.config.filters = disjoint_cover(placeholder.config.filters, /*only_one=*/true);
    consumers.push_back(std::move(placeholder));
  }
  return consumers;
}

RetentionNeeds read_retention_needs(NamespaceClient& client, const jetstream::Api& api,
                                    const jetstream::StreamInfo& stream) {
  RetentionNeeds needs{stream.last + 1, {}, {}};
  auto consumers = all_consumers(client, api, stream);
  std::ranges::sort(consumers, {}, &jetstream::ConsumerInfo::floor);
  for (jetstream::ConsumerInfo& consumer : consumers) {
    if (!consumer.config.durable) {
      if (consumer.config.name.starts_with(unnamed_prefix)) {
        needs.ungrouped.push_back(std::move(consumer));
      }
    } else if (consumer.floor + 1 < needs.first_unacknowledged) {
      const auto backlog = jetstream::oldest_owed(api, client.layout().events_stream, consumer);
      if (backlog && backlog->sequence < needs.first_unacknowledged) {
        needs.first_unacknowledged = backlog->sequence;
        needs.slowest_group = unescape_group_name(consumer.config.name);
      }
    }
  }
  return needs;
}

bool trim(NamespaceClient& client, const jetstream::Api& api, PeerDiscovery& peers,
          const jetstream::StreamInfo& stream, const RetentionNeeds& needs, std::uint64_t wanted) {
  const std::string& events = client.layout().events_stream;
  const std::uint64_t cut = std::min(wanted, needs.first_unacknowledged);
  if (cut <= std::max<std::uint64_t>(stream.first, 1)) return false;
  std::vector<std::string> overtaken;
  for (jetstream::ConsumerInfo consumer : needs.ungrouped) {
    // Events that were already delivered to it are not lost.
    consumer.floor = consumer.delivered;
    if (consumer.floor + 1 >= cut) continue;
    const auto next = jetstream::oldest_owed(api, events, consumer);
    if (next && next->sequence < cut) overtaken.push_back(consumer.config.name);
  }
  // In a stream that was recreated meanwhile, these sequences are other events.
  const jetstream::StreamInfo now = api.stream(events);
  if (now.created != stream.created || now.last < stream.last) return false;
  api.discard_through(events, cut - 1);
  for (const std::string& consumer : overtaken) peers.announce_gap(consumer, cut);
  return true;
}

}  // namespace busway::nats
