#include "bindings/nats/nats_admin.h"

#include "base/fail.h"
#include "bindings/nats/group_state/backlog.h"
#include "bindings/nats/group_state/consumer_groups.h"
#include "bindings/nats/group_state/parked_keys.h"
#include "bindings/nats/group_state/peer_discovery.h"
#include "bindings/nats/namespace/dead_letter_space.h"
#include "bindings/nats/namespace/encoding_settings.h"
#include "bindings/nats/namespace/history_setting.h"
#include "bindings/nats/namespace/stored_dead_letters.h"
#include "bindings/nats/nats_history.h"
#include "bindings/nats/retention/trimming.h"
#include "bindings/nats/scheduling/stored_schedule.h"

namespace busway::nats {
namespace {

class NatsAdmin final : public AdminBackend {
 public:
  NatsAdmin(std::string_view address, const std::shared_ptr<const BusOptions>& options)
      : client_(parse_address(address, options->jetstream.credentials), options,
                NamespaceClient::WhenNew::leave),
        peers_(client_) {}

  std::vector<StreamStatus> streams() override;
  std::vector<NameStatus> names() override;
  std::uint64_t dead_letter_count() override;
  std::vector<DeadLetter> dead_letters(const DeadLetterQuery& query) override;
  std::uint64_t scheduled_count() override;
  std::vector<std::string> channels_of(std::string_view name) override;
  bool is_running(std::string_view name) override;
  std::map<std::string, std::size_t> members() override;
  std::unique_ptr<StoredHistory> history_to_read() override { return open_history(client_); }
  std::optional<std::chrono::milliseconds> history() override;
  void set_history(std::optional<std::chrono::milliseconds> history) override;
  StorageCodec::Settings encoding() override;
  void set_compression(bool compress) override;
  void encrypt_with(const std::string& key_id) override;
  std::uint64_t owed(std::string_view name, std::string_view channel) override;
  std::vector<ParkedKey> parked_keys(std::string_view group) override;
  std::uint64_t act_on_parked_key(std::string_view group, std::string_view key,
                                  ParkedKeyAction action) override;
  std::uint64_t delete_name(std::string_view name) override;
  std::uint64_t drop_channel(std::string_view name, std::string_view channel) override;
  std::uint64_t skip_backlog(std::string_view name) override;
  void resize(std::uint64_t bytes, Admin::Stream which) override;
  void erase_namespace() override;

 private:
  jetstream::ConsumerInfo consumer_of(std::string_view name, const jetstream::Api& api) {
    const auto stream = api.find_stream(client_.layout().events_stream);
    if (!stream) refuse_unknown(escape_group_name(name));
    for (auto& consumer : all_consumers(client_, api, *stream)) {
      if (consumer.config.durable && unescape_group_name(consumer.config.name) == name) {
        return consumer;
      }
    }
    refuse_unknown(escape_group_name(name));
  }

  std::vector<std::string> listed_channels(
      const std::optional<records::ConsumerGroup>& record,
      const std::optional<jetstream::ConsumerInfo>& consumer) const {
    std::vector<std::string> channels;
    if (record) {
      for (const auto& channel : record->channels()) channels.push_back(channel.pattern());
    } else if (consumer) {
      for (const std::string& filter : consumer->config.filters) {
        channels.push_back(client_.layout().channel_of(filter));
      }
    }
    return channels;
  }

  /// Counts a group's backlog. With a channel, it counts only the events that dropping the channel
  /// would discard.
  std::uint64_t count(std::string_view name, std::string_view channel, std::uint64_t through) {
    const jetstream::Api api =
        client_.api(std::chrono::hours(1)).with_timeout_per_call(api_timeout);
    const jetstream::ConsumerInfo consumer = consumer_of(name, api);
    const auto record = ConsumerGroups(client_, api).find(consumer.config.name);
    BacklogQuery query{.group = record ? &*record : nullptr, .through = through};
    if (record && !channel.empty()) {
      query.still_owed = record;
      auto& rest = *query.still_owed->mutable_channels();
      const auto dropped =
          std::ranges::find(rest, channel, &records::ConsumerGroup::Channel::pattern);
      if (dropped != rest.end()) rest.erase(dropped);
    }
    ParkedKeys parked(client_, consumer.config.name);
    const auto is_dropped = [&](const Event& event) {
      return !query.still_owed || !owes(*query.still_owed, event.type());
    };
    return measure_backlog(client_, api, consumer, query).events +
           (query.still_owed ? parked.count(is_dropped) : parked.summary(api).events);
  }

  ParkedKeys parking_of(std::string_view name) { return {client_, escape_group_name(name)}; }

  NamespaceClient client_;
  PeerDiscovery peers_;
};

std::vector<StreamStatus> NatsAdmin::streams() {
  std::vector<StreamStatus> streams;
  if (!client_.api().find_stream(client_.layout().events_stream)) return streams;
  for (const std::string& name : client_.layout().streams()) {
    const auto info = client_.api().find_stream(name);
    if (!info) continue;
    streams.push_back({name, info->bytes, info->max_bytes.value_or(0), info->messages, info->first,
                       info->last, info->replicas});
  }
  return streams;
}

std::vector<NameStatus> NatsAdmin::names() {
  const std::string& events = client_.layout().events_stream;
  const auto stream = client_.api().find_stream(events);
  std::vector<NameStatus> names;
  if (!stream) return names;
  const Layout& layout = client_.layout();
  std::map<std::string, std::uint64_t> dead_letters;
  if (client_.api().find_stream(layout.dead_stream))
    dead_letters = client_.api().count_by_subject(layout.dead_stream, layout.dead_subject("*"));
  for (const jetstream::ConsumerInfo& consumer : all_consumers(client_, client_.api(), *stream)) {
    if (!consumer.config.durable) continue;
    const jetstream::Api api = client_.api();
    const auto record = ConsumerGroups(client_, api).find(consumer.config.name);
    const Backlog backlog =
        measure_backlog(client_, api, consumer, {.group = record ? &*record : nullptr});
    NameStatus status{.name = unescape_group_name(consumer.config.name),
                      .foreign = !record,
                      .backlog = backlog.events,
                      .oldest = backlog.oldest,
                      .dead_letters = dead_letters[layout.dead_subject(consumer.config.name)]};
    if (record) {
      status.tenant = record->tenant();
      status.exclusive = record->exclusive();
      status.ordered = record->ordered() || record->exclusive();
      ParkingSummary parked = parking_of(status.name).summary(api);
      status.backlog += parked.events;
      status.parked_keys = parked.keys;
      status.parked_events = parked.events;
      status.last_error = std::move(parked.last_error);
    }
    status.channels = listed_channels(record, consumer);
    status.stream_share = owed_share(*stream, consumer);
    names.push_back(std::move(status));
  }
  std::ranges::sort(names, {}, &NameStatus::name);
  return names;
}

std::uint64_t NatsAdmin::dead_letter_count() {
  if (!client_.api().find_stream(client_.layout().dead_stream)) return 0;
  return StoredDeadLetters(client_).count();
}

std::vector<DeadLetter> NatsAdmin::dead_letters(const DeadLetterQuery& query) {
  if (!client_.api().find_stream(client_.layout().dead_stream)) return {};
  StoredDeadLetters store(client_);
  return find_dead_letters(store, query);
}

std::uint64_t NatsAdmin::scheduled_count() { return count_scheduled(client_); }

std::vector<std::string> NatsAdmin::channels_of(std::string_view name) {
  const jetstream::Api api = client_.api();
  if (!api.find_stream(client_.layout().events_stream)) return {};
  return listed_channels(
      ConsumerGroups(client_, api).find(escape_group_name(name)),
      api.find_consumer(client_.layout().events_stream, escape_group_name(name)));
}

bool NatsAdmin::is_running(std::string_view name) {
  if (peers_.anyone_runs(escape_group_name(name))) return true;
  // A client that is not Busway does not answer, but its pull requests show.
  if (!client_.api().find_stream(client_.layout().events_stream)) return false;
  const auto consumer =
      client_.api().find_consumer(client_.layout().events_stream, escape_group_name(name));
  return consumer && consumer->open_pulls > 0;
}

std::map<std::string, std::size_t> NatsAdmin::members() {
  std::map<std::string, std::size_t> members;
  if (!client_.api().find_stream(client_.layout().state_stream)) return members;
  std::vector<std::string> consumers;
  for (const auto& [consumer, record] : ConsumerGroups(client_, client_.api()).all())
    consumers.push_back(consumer);
  for (std::size_t i = 0; const std::size_t count : peers_.count_members(consumers))
    members[unescape_group_name(consumers[i++])] = count;
  return members;
}

std::optional<std::chrono::milliseconds> NatsAdmin::history() {
  const auto events = client_.api().find_stream(client_.layout().events_stream);
  return events ? history_of(*events) : std::nullopt;
}

void NatsAdmin::set_history(std::optional<std::chrono::milliseconds> history) {
  client_.api().set_stream_metadata(client_.layout().events_stream, history_key,
                                    history ? std::to_string(history->count()) : "");
}

StorageCodec::Settings NatsAdmin::encoding() {
  const auto events = client_.api().find_stream(client_.layout().events_stream);
  return events ? encoding_of(*events) : StorageCodec::Settings();
}

void NatsAdmin::set_compression(bool compress) {
  client_.api().set_stream_metadata(client_.layout().events_stream, compression_key,
                                    compress ? compression_name : "");
}

void NatsAdmin::encrypt_with(const std::string& key_id) {
  client_.api().set_stream_metadata(client_.layout().events_stream, encryption_key_id_key, key_id);
}

std::uint64_t NatsAdmin::owed(std::string_view name, std::string_view channel) {
  return count(name, channel, std::numeric_limits<std::uint64_t>::max());
}

std::uint64_t NatsAdmin::delete_name(std::string_view name) {
  const std::string consumer = consumer_of(name, client_.api()).config.name;
  if (peers_.anyone_runs(consumer)) {
    fail(ErrorCode::conflict, "{} has a running member, which would create it again; stop it first",
         quote(name));
  }
  const std::uint64_t discarded = owed(name, {});
  ConsumerGroups(client_, client_.api()).remove(consumer);
  return discarded;
}

std::uint64_t NatsAdmin::drop_channel(std::string_view name, std::string_view channel) {
  const std::uint64_t discarded = owed(name, channel);
  ConsumerGroups groups(client_, client_.api());
  groups.drop_channel(escape_group_name(name), channel);
  peers_.announce_change(escape_group_name(name));
  const auto group = groups.find(escape_group_name(name));
  parking_of(name).discard(
      [&](const Event& event) { return group && !owes(*group, event.type()); });
  return discarded;
}

std::uint64_t NatsAdmin::skip_backlog(std::string_view name) {
  const std::uint64_t through = client_.api().stream(client_.layout().events_stream).last;
  const std::uint64_t discarded = count(name, {}, through);
  ConsumerGroups(client_, client_.api()).skip_through(escape_group_name(name), through);
  parking_of(name).discard([](const Event&) { return true; });
  return discarded;
}

std::vector<ParkedKey> NatsAdmin::parked_keys(std::string_view group) {
  return parking_of(group).list();
}

std::uint64_t NatsAdmin::act_on_parked_key(std::string_view group, std::string_view key,
                                           ParkedKeyAction action) {
  return parking_of(group).request(key, action, peers_);
}

void NatsAdmin::resize(std::uint64_t bytes, Admin::Stream which) {
  const Layout& layout = client_.layout();
  const std::string stream = std::array{layout.events_stream, layout.dead_stream,
                                        layout.scheduled_stream, layout.parked_stream}
                                 .at(static_cast<std::size_t>(which));
  const jetstream::Api api = client_.api();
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
  if (which == Admin::Stream::dead_letters) api.set_stream_metadata(stream, group_budget_key, "");
}

void NatsAdmin::erase_namespace() {
  for (const std::string& stream : client_.layout().streams()) {
    client_.api().delete_stream(stream);
  }
}

}  // namespace

std::unique_ptr<AdminBackend> open_admin(std::string_view address,
                                         const std::shared_ptr<const BusOptions>& options) {
  return std::make_unique<NatsAdmin>(address, options);
}

}  // namespace busway::nats
