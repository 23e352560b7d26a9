#include "bindings/nats/retention/trimming.h"

#include <algorithm>

#include "base/pattern.h"
#include "bindings/nats/group_state/consumer_groups.h"
#include "bindings/nats/group_state/history_start.h"
#include "jetstream/stream_search.h"

namespace busway::nats {
namespace {

/// The messages before `cut` whose subjects match the filter.
struct Prefix {
  std::string filter;
  std::uint64_t cut;
};

/// Filters for at least the subjects that match both `filter` and one of `others`.
std::vector<std::string> narrow_to(const std::string& filter,
                                   const std::vector<std::string>& others) {
  std::vector<std::string> narrowed;
  for (const std::string& other : others) {
    if (overlap(other, filter)) narrowed.push_back(covers(other, filter) ? filter : other);
  }
  return narrowed;
}

/// The subscribers without a group that have yet to be delivered some of these messages.
std::map<std::string, std::uint64_t> find_overtaken(
    const jetstream::Api& api, const std::string& events,
    const std::vector<jetstream::ConsumerInfo>& consumers, const std::vector<Prefix>& discarded) {
  std::map<std::string, std::uint64_t> overtaken;
  for (jetstream::ConsumerInfo consumer : consumers) {
    if (consumer.config.durable || !consumer.config.name.starts_with(unnamed_prefix)) continue;
    consumer.floor = consumer.delivered;
    const std::vector<std::string> own_filters = std::move(consumer.config.filters);
    for (const auto& [filter, cut] : discarded) {
      if (consumer.floor + 1 >= cut || overtaken.contains(consumer.config.name)) continue;
      consumer.config.filters = narrow_to(filter, own_filters);
      const auto next = jetstream::oldest_owed(api, events, consumer);
      if (next && next->sequence < cut) overtaken[consumer.config.name] = cut;
    }
  }
  return overtaken;
}

// In a stream that was recreated meanwhile, the same sequences are other events.
bool is_same_stream(const jetstream::StreamInfo& before, const jetstream::StreamInfo& now) {
  return now.created == before.created && now.last >= before.last;
}

/// For each filter of a consumer that needs some of the history before `wanted`: where that begins.
std::vector<Prefix> find_limits(NamespaceClient& client, const jetstream::Api& api,
                                const std::vector<jetstream::ConsumerInfo>& consumers,
                                std::uint64_t wanted) {
  std::vector<Prefix> limits;
  for (const jetstream::ConsumerInfo& consumer : consumers) {
    const std::vector<std::string>& filters = consumer.config.filters;
    const auto owed = consumer.config.durable && consumer.floor + 1 < wanted
                          ? jetstream::oldest_owed(api, client.layout().events_stream, consumer)
                          : std::nullopt;
    for (const std::string& filter : filters) {
      // Api::discard_matching says why such a filter's channels cannot be trimmed by themselves.
      if (filters.size() > 1 && !filter.starts_with("*.")) {
        limits.push_back({filter, 0});
      } else if (owed && owed->sequence < wanted) {
        limits.push_back({filter, owed->sequence});
      }
    }
  }
  return limits;
}

/// The widest filter around the subject that no limit overlaps, so that few purges cover many
/// channels. It is the subject itself when that has a limit.
Prefix widest_prefix(const std::string& subject, const std::vector<Prefix>& limits,
                     std::uint64_t wanted) {
  const auto cut_for = [&](const std::string& filter) {
    std::uint64_t cut = wanted;
    for (const Prefix& limit : limits)
      cut = overlap(limit.filter, filter) ? std::min(cut, limit.cut) : cut;
    return cut;
  };
  for (std::size_t dot = subject.find('.'); dot != std::string::npos;
       dot = subject.find('.', dot + 1)) {
    std::string filter = subject.substr(0, dot + 1) + '>';
    if (cut_for(filter) == wanted) return {std::move(filter), wanted};
  }
  return {subject, cut_for(subject)};
}

}  // namespace

double owed_share(const jetstream::StreamInfo& stream, const jetstream::ConsumerInfo& consumer) {
  if (!stream.max_bytes || stream.messages == 0) return 0;
  const double messages = std::min(
      1.0, double(consumer.undelivered + consumer.unacknowledged) / double(stream.messages));
  return messages * double(stream.bytes) / double(*stream.max_bytes);
}

std::vector<jetstream::ConsumerInfo> all_consumers(NamespaceClient& client,
                                                   const jetstream::Api& api,
                                                   const jetstream::StreamInfo& stream) {
  // The consumers are read before the groups' records. A group whose consumer is missing because it
  // is being replaced has already written its record, so it cannot be missed in both.
  auto consumers = api.consumers(client.layout().events_stream);
  const ConsumerGroups groups(client, api);
  for (const auto& [consumer, group] : groups.all()) {
    const auto is_its_own = [&wanted = consumer](const auto& info) {
      return info.config.name == wanted;
    };
    if (group.changing().empty() && std::ranges::any_of(consumers, is_its_own)) continue;
    std::erase_if(consumers, is_its_own);
    const std::uint64_t floor = sequence_after(group.resume_after(), stream) - 1;
    jetstream::ConsumerInfo placeholder{
        {.name = consumer, .durable = true, .filters = {}}, floor, floor, stream.last - floor};
    placeholder.config.filters = groups.filters_for(group);
    consumers.push_back(std::move(placeholder));
  }
  return consumers;
}

RetentionNeeds read_retention_needs(NamespaceClient& client, const jetstream::Api& api,
                                    const jetstream::StreamInfo& stream) {
  RetentionNeeds needs{.first_unacknowledged = stream.last + 1,
                       .consumers = all_consumers(client, api, stream)};
  std::ranges::sort(needs.consumers, {}, &jetstream::ConsumerInfo::floor);
  for (const jetstream::ConsumerInfo& consumer : needs.consumers) {
    if (!consumer.config.durable) continue;
    if (const double share = owed_share(stream, consumer); share > needs.slowest_share) {
      needs.slowest_share = share;
      needs.slowest_group = unescape_group_name(consumer.config.name);
    }
    if (consumer.floor + 1 >= needs.first_unacknowledged) continue;
    if (const auto owed = jetstream::oldest_owed(api, client.layout().events_stream, consumer)) {
      needs.first_unacknowledged = std::min(needs.first_unacknowledged, owed->sequence);
    }
  }
  return needs;
}

bool trim(NamespaceClient& client, const jetstream::Api& api, PeerDiscovery& peers,
          const jetstream::StreamInfo& stream, const RetentionNeeds& needs, std::uint64_t wanted) {
  const std::string& events = client.layout().events_stream;
  const std::uint64_t cut = std::min(wanted, needs.first_unacknowledged);
  if (cut <= std::max<std::uint64_t>(stream.first, 1)) return false;
  const auto overtaken = find_overtaken(api, events, needs.consumers, {{">", cut}});
  if (!is_same_stream(stream, api.stream(events))) return false;
  api.discard_through(events, cut - 1);
  for (const auto& [consumer, before] : overtaken) peers.announce_gap(consumer, before);
  return true;
}

bool trim_by_channel(NamespaceClient& client, const jetstream::Api& api, PeerDiscovery& peers,
                     const jetstream::StreamInfo& stream, std::uint64_t wanted) {
  const std::string& events = client.layout().events_stream;
  const auto subjects = api.count_by_subject(events, ">");
  const auto consumers = all_consumers(client, api, stream);
  const std::vector<Prefix> limits = find_limits(client, api, consumers, wanted);
  std::map<std::string, std::uint64_t> cuts;
  for (const auto& [subject, count] : subjects) {
    // A plain NATS client can publish on a subject that looks like a pattern.
    if (has_wildcard(subject)) continue;
    const Prefix prefix = widest_prefix(subject, limits, wanted);
    if (prefix.cut > std::max<std::uint64_t>(stream.first, 1)) cuts[prefix.filter] = prefix.cut;
  }
  std::vector<Prefix> discarded;
  for (const auto& [filter, cut] : cuts) {
    const auto oldest = api.next_message(events, 1, filter);
    if (oldest && oldest->sequence < cut) discarded.push_back({filter, cut});
  }
  if (discarded.empty()) return false;
  const auto overtaken = find_overtaken(api, events, consumers, discarded);
  if (!is_same_stream(stream, api.stream(events))) return false;
  note_trimmed_through(client, api, stream, std::ranges::max(discarded, {}, &Prefix::cut).cut - 1);
  for (const auto& [consumer, before] : overtaken) peers.announce_gap(consumer, before);
  for (const auto& [filter, cut] : discarded) api.discard_matching(events, cut - 1, filter);
  return true;
}

}  // namespace busway::nats
