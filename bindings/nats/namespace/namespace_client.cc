#include "bindings/nats/namespace/namespace_client.h"

#include "base/fail.h"
#include "bindings/nats/namespace/encoding_settings.h"
#include "bindings/nats/namespace/history_setting.h"
#include "bus/delivery/binding.h"
#include "bus/delivery/log.h"

namespace busway::nats {
namespace {

constexpr std::uint64_t default_stream_bytes = 4096 * mebibyte;
constexpr int members_per_connection = 16;
constexpr std::uint64_t state_bytes = 8 * mebibyte;
constexpr std::uint64_t least_derived_stream_bytes = 4 * mebibyte;

std::shared_ptr<const BusOptions> checked(std::shared_ptr<const BusOptions> options) {
  const JetStreamOptions& settings = options->jetstream;
  if (settings.events_per_frame == 0) refuse("events_per_frame must be at least 1");
  if (settings.ack_wait < std::chrono::seconds(1)) refuse("ack_wait must be at least a second");
  if (settings.replicas && (*settings.replicas < 1 || *settings.replicas > 5)) {
    refuse("replicas must be from 1 to 5");
  }
  if (settings.stream_bytes.value_or(mebibyte) < mebibyte) {
    refuse("stream_bytes must be at least 1 MiB");
  }
  if (settings.history.count() < 0) refuse("history cannot be negative");
  if (options->dead_letter_bytes == 0) refuse("dead_letter_bytes cannot be 0 on JetStream");
  return options;
}

}  // namespace

NamespaceClient::NamespaceClient(Address address, const std::shared_ptr<const BusOptions>& options,
                                 WhenNew when_new)
    : NamespaceClient(std::move(address), checked(options), when_new,
                      deadline_after(options->jetstream.connect_timeout)) {}

NamespaceClient::NamespaceClient(Address address, std::shared_ptr<const BusOptions> options,
                                 WhenNew when_new, Deadline deadline)
    : options_(std::move(options)),
      layout_(address.name_space),
      codec_(make_storage_codec(*options_)),
      connect_options_(std::move(address.connect)),
      connection_(connect_options_, deadline, [this](bool connected, const std::string& detail) {
        log(*options_, connected ? LogLevel::info : LogLevel::warning, "{}", detail);
        report_state(connected ? ConnectionState::connected : ConnectionState::reconnecting);
      }) {
  // A server that is up may still be electing a leader.
  const jetstream::Api startup_api(connection_,
                                   {std::max(deadline, deadline_after(api_timeout / 2))});
  startup_api.require_jetstream();
  if (when_new == WhenNew::leave && !startup_api.find_stream(layout_.events_stream)) return;
  const jetstream::StreamInfo events = ensure_streams(startup_api);
  opened_ = true;
  follow_encoding(events);
  if (when_new == WhenNew::create) check_encoding(events);
  const JetStreamOptions& settings = options_->jetstream;
  if ((settings.stream_bytes && settings.stream_bytes != events.max_bytes) ||
      settings.replicas.value_or(events.replicas) != events.replicas) {
    log(*options_, LogLevel::warning,
        "the stream {} exists with {} bytes and {} replicas, unlike the settings, and stays so",
        layout_.events_stream, events.max_bytes.value_or(0), events.replicas);
  }
  if (settings.history != JetStreamOptions().history && settings.history != history_of(events)) {
    log(*options_, LogLevel::warning,
        "the history option has no effect, because the namespace {} exists; change its history "
        "with busway status --history",
        layout_.name_space);
  }
}

void NamespaceClient::follow_encoding(const jetstream::StreamInfo& events) const {
  codec_->apply(encoding_of(events));
}

void NamespaceClient::check_encoding(const jetstream::StreamInfo& events) const {
  busway::check_encoding(*options_, *codec_, encoding_of(events),
                         "the namespace " + layout_.name_space);
}

// The request needs only its size, replicas and metadata. The rest follows from the kind.
jetstream::StreamInfo NamespaceClient::ensure_stream(const jetstream::Api& api,
                                                     std::string_view kind,
                                                     jetstream::StreamRequest request) const {
  jetstream::StreamConfig& config = request.config;
  config.name = fmt::format("{}_{}", layout_.name_space, kind);
  config.subjects = fmt::format("{}.{}.>", layout_.name_space, kind);
  config.description = fmt::format("Busway {}, format 1", kind);
  config.newest_only = kind == "state";
  return jetstream::ensure_stream(api, request, [&](std::uint64_t bytes) {
    if (request.existed) {
      log(*options_, LogLevel::error,
          "the stream {} was gone, with all that it held; made it again", config.name);
    }
    if (bytes < config.max_bytes && request.size_setting.empty()) {
      log(*options_, LogLevel::warning,
          "the server has little room, so the stream {} holds {} KiB and not {}", config.name,
          bytes / 1024, config.max_bytes / 1024);
    }
  });
}

jetstream::StreamInfo NamespaceClient::ensure_streams(const jetstream::Api& api) const {
  const JetStreamOptions& settings = options_->jetstream;
  const auto ensure = [&](std::string_view kind, std::optional<std::uint64_t> chosen_bytes,
                          std::uint64_t default_bytes, std::string_view setting) {
    jetstream::StreamRequest request{.config = {},
                                     .size_setting = chosen_bytes ? setting : "",
                                     .replicas_chosen = settings.replicas.has_value(),
                                     .existed = opened_};
    request.config.max_bytes = chosen_bytes.value_or(default_bytes);
    request.config.replicas = settings.replicas.value_or(3);
    if (kind == "events") {
      request.config.metadata[history_key] = std::to_string(settings.history.count());
      const StorageCodec::Settings encoding = codec_->settings();
      if (encoding.compress) request.config.metadata[compression_key] = compression_name;
      if (!encoding.key_id.empty())
        request.config.metadata[encryption_key_id_key] = encoding.key_id;
    }
    return ensure_stream(api, kind, std::move(request));
  };
  ensure("state", {}, state_bytes, "");
  jetstream::StreamInfo events =
      ensure("events", settings.stream_bytes, default_stream_bytes, "stream_bytes");
  ensure("dead", options_->dead_letter_bytes,
         std::max(events.max_bytes.value_or(default_stream_bytes) / 8, least_derived_stream_bytes),
         "dead_letter_bytes");
  return events;
}

jetstream::StreamInfo NamespaceClient::ensure_optional_stream(const jetstream::Api& api,
                                                              std::string_view kind,
                                                              std::uint64_t size_divisor) const {
  std::optional<jetstream::StreamInfo> events = api.find_stream(layout_.events_stream);
  if (!events) events = ensure_streams(api);
  jetstream::StreamRequest request{.config = {}, .replicas_chosen = true};
  request.config.max_bytes = std::max(
      events->max_bytes.value_or(default_stream_bytes) / size_divisor, least_derived_stream_bytes);
  request.config.replicas = events->replicas;
  return ensure_stream(api, kind, std::move(request));
}

jetstream::Pipeline& NamespaceClient::pipeline() {
  const MutexLock lock(pipeline_mutex_);
  if (!pipeline_) pipeline_.emplace(connection_);
  return *pipeline_;
}

jetstream::Connection& NamespaceClient::borrow_connection() {
  const MutexLock lock(borrowing_mutex_);
  auto entry = std::ranges::find_if(
      borrowers_, [](const auto& used) { return used.second < members_per_connection; });
  if (entry == borrowers_.end()) {
    auto& added = more_connections_.emplace_back(connect_options_, deadline_after(api_timeout),
                                                 [](bool, const std::string&) {});
    entry = borrowers_.emplace(&added, 0).first;
  }
  ++entry->second;
  return *entry->first;
}

void NamespaceClient::give_back(jetstream::Connection& connection) {
  const MutexLock lock(borrowing_mutex_);
  --borrowers_[&connection];
}

void NamespaceClient::close() {
  if (connection_.closed()) return;
  connection_.close();
  {
    const MutexLock lock(borrowing_mutex_);
    for (jetstream::Connection& connection : more_connections_) connection.close();
  }
  report_state(ConnectionState::closed);
}

void NamespaceClient::report_state(ConnectionState state) const {
  try {
    if (options_->jetstream.on_state_change) options_->jetstream.on_state_change(state);
  } catch (...) {
    log(*options_, LogLevel::error, "on_state_change threw");
  }
}

}  // namespace busway::nats
