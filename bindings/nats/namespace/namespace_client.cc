#include "bindings/nats/namespace/namespace_client.h"

#include "base/fail.h"
#include "bindings/nats/namespace/history_setting.h"
#include "bus/delivery/log.h"
#include "jetstream/provision.h"

namespace busway::nats {
namespace {

constexpr std::uint64_t default_stream_bytes = 4096 * mebibyte;
constexpr int members_per_connection = 16;
constexpr std::uint64_t state_bytes = 8 * mebibyte;
constexpr std::uint64_t least_default_dead_bytes = 4 * mebibyte;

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
      connect_options_(std::move(address.connect)),
      connection_(connect_options_, deadline, [this](bool connected, const std::string& detail) {
        log(*options_, connected ? LogLevel::info : LogLevel::warning, "{}", detail);
        tell(connected ? ConnectionState::connected : ConnectionState::reconnecting);
      }) {
  // A server that is up may still be electing a leader.
  const jetstream::Api patient(connection_, {std::max(deadline, deadline_after(api_timeout / 2))});
  patient.require_jetstream();
  if (when_new == WhenNew::leave && !patient.find_stream(layout_.events_stream)) return;
  const jetstream::StreamInfo events = ensure_streams(patient);
  opened_ = true;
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

jetstream::StreamInfo NamespaceClient::ensure_streams(const jetstream::Api& api) const {
  const JetStreamOptions& settings = options_->jetstream;
  const auto ensure = [&](const std::string& name, std::string_view kind,
                          std::optional<std::uint64_t> chosen_bytes, std::uint64_t default_bytes,
                          std::string_view setting) {
    std::map<std::string, std::string> metadata;
    if (kind == "events") metadata[history_key] = std::to_string(settings.history.count());
    return jetstream::ensure_stream(
        api,
        {{.name = name,
          .subjects = fmt::format("{}.{}.>", layout_.name_space, kind),
          .description = fmt::format("Busway {}, format 1", kind),
          .max_bytes = chosen_bytes.value_or(default_bytes),
          .replicas = settings.replicas.value_or(3),
          .newest_only = kind == "state",
          .metadata = metadata},
         chosen_bytes ? setting : "",
         settings.replicas.has_value(),
         opened_},
        [&](std::uint64_t bytes) {
          if (opened_) {
            log(*options_, LogLevel::error,
                "the stream {} was gone, with all that it held; made it again", name);
          }
          if (bytes < default_bytes && !chosen_bytes) {
            log(*options_, LogLevel::warning,
                "the server has little room, so the stream {} holds {} KiB and not {}", name,
                bytes / 1024, default_bytes / 1024);
          }
        });
  };
  ensure(layout_.state_stream, "state", {}, state_bytes, "");
  jetstream::StreamInfo events = ensure(layout_.events_stream, "events", settings.stream_bytes,
                                        default_stream_bytes, "stream_bytes");
  ensure(layout_.dead_stream, "dead", options_->dead_letter_bytes,
         std::max(events.max_bytes.value_or(default_stream_bytes) / 8, least_default_dead_bytes),
         "dead_letter_bytes");
  return events;
}

jetstream::Connection& NamespaceClient::borrow_connection() {
  const std::scoped_lock lock(borrowing_mutex_);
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
  const std::scoped_lock lock(borrowing_mutex_);
  --borrowers_[&connection];
}

void NamespaceClient::close() {
  if (connection_.closed()) return;
  connection_.close();
  {
    const std::scoped_lock lock(borrowing_mutex_);
    for (jetstream::Connection& connection : more_connections_) connection.close();
  }
  tell(ConnectionState::closed);
}

void NamespaceClient::tell(ConnectionState state) const {
  try {
    if (options_->jetstream.on_state_change) options_->jetstream.on_state_change(state);
  } catch (...) {
    log(*options_, LogLevel::error, "on_state_change threw");
  }
}

}  // namespace busway::nats
