#include <busway/admin.h>

#include "base/fail.h"
#include "bindings/nats/group_state/backlog.h"
#include "bindings/nats/group_state/consumer_groups.h"
#include "bindings/nats/group_state/parked_keys.h"
#include "bindings/nats/group_state/peer_discovery.h"
#include "bindings/nats/namespace/dead_letter_space.h"
#include "bindings/nats/namespace/encoding_settings.h"
#include "bindings/nats/namespace/history_setting.h"
#include "bindings/nats/namespace/stored_dead_letters.h"
#include "bindings/nats/retention/trimming.h"
#include "bindings/nats/scheduling/stored_schedule.h"

namespace busway {

using nats::escape_group_name;

struct Admin::State {
  State(std::string_view address, const std::shared_ptr<const BusOptions>& options)
      : client(nats::parse_address(address, options->jetstream.credentials), options,
               nats::NamespaceClient::WhenNew::leave),
        peers(client) {}

  jetstream::ConsumerInfo consumer_of(std::string_view name, const jetstream::Api& api) {
    const auto stream = api.find_stream(client.layout().events_stream);
    if (!stream) nats::refuse_unknown(escape_group_name(name));
    for (auto& consumer : nats::all_consumers(client, api, *stream)) {
      if (consumer.config.durable && nats::unescape_group_name(consumer.config.name) == name) {
        return consumer;
      }
    }
    nats::refuse_unknown(escape_group_name(name));
  }

  std::vector<std::string> channels_of(
      const std::optional<records::ConsumerGroup>& record,
      const std::optional<jetstream::ConsumerInfo>& consumer) const {
    std::vector<std::string> channels;
    if (record) {
      for (const auto& channel : record->channels()) channels.push_back(channel.pattern());
    } else if (consumer) {
      for (const std::string& filter : consumer->config.filters) {
        channels.push_back(client.layout().channel_of(filter));
      }
    }
    return channels;
  }

  /// Counts a group's backlog. With a channel, it counts only the events that dropping the channel
  /// would discard.
  std::uint64_t count(std::string_view name, std::string_view channel, std::uint64_t through) {
    const jetstream::Api api =
        client.api(std::chrono::hours(1)).with_timeout_per_call(nats::api_timeout);
    const jetstream::ConsumerInfo consumer = consumer_of(name, api);
    const auto record = nats::ConsumerGroups(client, api).find(consumer.config.name);
    nats::BacklogQuery query{.group = record ? &*record : nullptr, .through = through};
    if (record && !channel.empty()) {
      query.still_owed = record;
      auto& rest = *query.still_owed->mutable_channels();
      const auto dropped =
          std::ranges::find(rest, channel, &records::ConsumerGroup::Channel::pattern);
      if (dropped != rest.end()) rest.erase(dropped);
    }
    nats::ParkedKeys parked(client, consumer.config.name);
    const auto is_dropped = [&](const Event& event) {
      return !query.still_owed || !nats::owes(*query.still_owed, event.type());
    };
    return nats::measure_backlog(client, api, consumer, query).events +
           (query.still_owed ? parked.count(is_dropped) : parked.summary(api).events);
  }

  StorageCodec::Settings encoding() {
    const auto events = client.api().find_stream(client.layout().events_stream);
    return events ? nats::encoding_of(*events) : StorageCodec::Settings();
  }

  nats::ParkedKeys parked_keys(std::string_view name) { return {client, escape_group_name(name)}; }

  nats::NamespaceClient client;
  nats::PeerDiscovery peers;
};

Admin::Admin(std::string_view address, BusOptions options)
    : state_(std::make_unique<State>(address,
                                     std::make_shared<const BusOptions>(std::move(options)))) {}

Admin::~Admin() = default;

std::vector<StreamStatus> Admin::streams() {
  std::vector<StreamStatus> streams;
  if (!state_->client.api().find_stream(state_->client.layout().events_stream)) return streams;
  for (const std::string& name : state_->client.layout().streams()) {
    const auto info = state_->client.api().find_stream(name);
    if (!info) continue;
    streams.push_back({name, info->bytes, info->max_bytes.value_or(0), info->messages, info->first,
                       info->last, info->replicas});
  }
  return streams;
}

std::vector<NameStatus> Admin::names() {
  nats::NamespaceClient& client = state_->client;
  const std::string& events = client.layout().events_stream;
  const auto stream = client.api().find_stream(events);
  std::vector<NameStatus> names;
  if (!stream) return names;
  for (const jetstream::ConsumerInfo& consumer :
       nats::all_consumers(client, client.api(), *stream)) {
    if (!consumer.config.durable) continue;
    const jetstream::Api api = client.api();
    const auto record = nats::ConsumerGroups(client, api).find(consumer.config.name);
    const nats::Backlog backlog =
        nats::measure_backlog(client, api, consumer, {.group = record ? &*record : nullptr});
    NameStatus status{.name = nats::unescape_group_name(consumer.config.name),
                      .foreign = !record,
                      .backlog = backlog.events,
                      .oldest = backlog.oldest};
    if (record) {
      status.tenant = record->tenant();
      status.exclusive = record->exclusive();
      status.ordered = record->ordered() || record->exclusive();
      ParkingSummary parked = state_->parked_keys(status.name).summary(api);
      status.backlog += parked.events;
      status.parked_keys = parked.keys;
      status.parked_events = parked.events;
      status.last_error = std::move(parked.last_error);
    }
    status.channels = state_->channels_of(record, consumer);
    status.stream_share = nats::owed_share(*stream, consumer);
    names.push_back(std::move(status));
  }
  std::ranges::sort(names, {}, &NameStatus::name);
  return names;
}

std::uint64_t Admin::dead_letter_count() {
  nats::NamespaceClient& client = state_->client;
  if (!client.api().find_stream(client.layout().dead_stream)) return 0;
  return nats::StoredDeadLetters(client).count();
}

std::uint64_t Admin::scheduled_count() { return nats::count_scheduled(state_->client); }

std::vector<std::string> Admin::channels_of(std::string_view name) {
  nats::NamespaceClient& client = state_->client;
  const jetstream::Api api = client.api();
  if (!api.find_stream(client.layout().events_stream)) return {};
  return state_->channels_of(
      nats::ConsumerGroups(client, api).find(escape_group_name(name)),
      api.find_consumer(client.layout().events_stream, escape_group_name(name)));
}

bool Admin::is_running(std::string_view name) {
  nats::NamespaceClient& client = state_->client;
  if (state_->peers.anyone_runs(escape_group_name(name))) return true;
  // A client that is not Busway does not answer, but its pull requests show.
  if (!client.api().find_stream(client.layout().events_stream)) return false;
  const auto consumer =
      client.api().find_consumer(client.layout().events_stream, escape_group_name(name));
  return consumer && consumer->open_pulls > 0;
}

std::optional<std::chrono::milliseconds> Admin::history() {
  const auto events = state_->client.api().find_stream(state_->client.layout().events_stream);
  return events ? nats::history_of(*events) : std::nullopt;
}

void Admin::set_history(std::optional<std::chrono::milliseconds> history) {
  if (history && history->count() < 0) refuse("history cannot be negative");
  state_->client.api().set_stream_metadata(state_->client.layout().events_stream, nats::history_key,
                                           history ? std::to_string(history->count()) : "");
}

bool Admin::is_compressed() { return state_->encoding().compress; }

void Admin::set_compression(bool compress) {
  state_->client.api().set_stream_metadata(state_->client.layout().events_stream,
                                           nats::compression_key,
                                           compress ? nats::compression_name : "");
}

std::string Admin::encryption_key_id() { return state_->encoding().key_id; }

void Admin::encrypt() {
  const std::string key_id = state_->client.codec().first_key_id();
  if (key_id.empty())
    refuse(
        "there is no key to encrypt with; give one in encryption_keys or BUSWAY_ENCRYPTION_KEYS");
  state_->client.api().set_stream_metadata(state_->client.layout().events_stream,
                                           nats::encryption_key_id_key, key_id);
}

std::uint64_t Admin::owed(std::string_view name, std::string_view channel) {
  return state_->count(name, channel, std::numeric_limits<std::uint64_t>::max());
}

std::uint64_t Admin::delete_name(std::string_view name) {
  const std::string consumer = state_->consumer_of(name, state_->client.api()).config.name;
  if (state_->peers.anyone_runs(consumer)) {
    fail(ErrorCode::conflict, "{} has a running member, which would create it again; stop it first",
         quote(name));
  }
  const std::uint64_t discarded = owed(name);
  nats::ConsumerGroups(state_->client, state_->client.api()).remove(consumer);
  return discarded;
}

std::uint64_t Admin::drop_channel(std::string_view name, std::string_view channel) {
  const std::uint64_t discarded = owed(name, channel);
  nats::ConsumerGroups groups(state_->client, state_->client.api());
  groups.drop_channel(escape_group_name(name), channel);
  state_->peers.announce_change(escape_group_name(name));
  const auto group = groups.find(escape_group_name(name));
  state_->parked_keys(name).discard(
      [&](const Event& event) { return group && !nats::owes(*group, event.type()); });
  return discarded;
}

std::uint64_t Admin::skip_backlog(std::string_view name) {
  nats::NamespaceClient& client = state_->client;
  const std::uint64_t through = client.api().stream(client.layout().events_stream).last;
  const std::uint64_t discarded = state_->count(name, {}, through);
  nats::ConsumerGroups(client, client.api()).skip_through(escape_group_name(name), through);
  state_->parked_keys(name).discard([](const Event&) { return true; });
  return discarded;
}

std::vector<ParkedKey> Admin::parked_keys(std::string_view group) {
  return state_->parked_keys(group).list();
}

std::uint64_t Admin::retry_parked_key(std::string_view group, std::string_view key) {
  return state_->parked_keys(group).request(key, ParkedKeyAction::retry_now, state_->peers);
}

std::uint64_t Admin::dead_letter_parked_key(std::string_view group, std::string_view key) {
  return state_->parked_keys(group).request(key, ParkedKeyAction::dead_letter, state_->peers);
}

void Admin::resize(std::uint64_t bytes, Stream which) {
  const nats::Layout& layout = state_->client.layout();
  const std::string stream = std::array{layout.events_stream, layout.dead_stream,
                                        layout.scheduled_stream, layout.parked_stream}
                                 .at(static_cast<std::size_t>(which));
  const jetstream::Api api = state_->client.api();
  const std::optional<jetstream::StreamInfo> found = api.find_stream(stream);
  if (!found)
    fail(ErrorCode::not_found, "the stream {} does not exist until it is first used", stream);
  const jetstream::StreamInfo& info = *found;
  // The server meets a smaller limit by discarding the oldest, and publishers may add meanwhile.
  const std::uint64_t least =
      std::max<std::uint64_t>(mebibyte, bytes < info.max_bytes.value_or(bytes + 1)
                                            ? 2 * info.bytes + info.max_bytes.value_or(0) / 64
                                            : 0);
  if (bytes < least) {
    refuse("{} holds {} bytes now, so it cannot safely be made smaller than {}", stream, info.bytes,
           least);
  }
  api.resize_stream(stream, bytes);
  if (which == Stream::dead_letters) api.set_stream_metadata(stream, nats::group_budget_key, "");
}

void Admin::erase_namespace() {
  for (const std::string& stream : state_->client.layout().streams()) {
    state_->client.api().delete_stream(stream);
  }
}

}  // namespace busway
