#include "service/store/streams.h"

#include <fmt/format.h>

#include "bus/delivery/log.h"
#include "jetstream/provision.h"

namespace busway::service {

using jetstream::StoredMessage;

Streams::Streams(nats::Address address, const ServiceOptions& options,
                 std::shared_ptr<const StorageCodec> storage_codec)
    : codec(std::move(storage_codec)),
      append_subject(address.name_space + ".service.news"),
      connection({address.connect.servers, address.connect.tls, address.connect.credentials,
                  /*buffered=*/true, address.connect.domain},
                 deadline_after(options.jetstream.connect_timeout),
                 [&options](bool connected, const std::string& detail) {
                   report(options.logger, connected ? LogLevel::info : LogLevel::warning,
                          "the store: {}", detail);
                 }),
      name_space_(std::move(address.name_space)),
      options_(options) {
  api().require_jetstream();
  if (connection.max_payload() < mebibyte) {
    refuse("the NATS server's max_payload is {} bytes, and the service needs its default of 1 MiB",
           connection.max_payload());
  }
}

Stream Streams::locate(std::string_view kind, std::string_view tenant) const {
  const auto joined = [&](char separator) {
    std::string text = fmt::format("{0}{1}service{1}{2}", name_space_, separator, kind);
    return tenant.empty() ? text : fmt::format("{}{}{}", text, separator, tenant);
  };
  return {joined('_'), joined('.') + '.'};
}

void Streams::ensure_stream(std::string_view kind, std::string_view tenant, std::uint64_t bytes,
                            bool existed) {
  const Stream stream = locate(kind, tenant);
  const jetstream::Api slow_api(connection, {deadline_after(30s), closing_.get_token()});
  const std::optional<int>& replicas = options_.jetstream.replicas;
  const jetstream::StreamInfo info =
      jetstream::ensure_stream(slow_api,
                               {{.name = stream.name,
                                 .subjects = stream.prefix + '>',
                                 .description = fmt::format("Busway service {}, format 1", kind),
                                 .max_bytes = bytes,
                                 .replicas = replicas.value_or(3),
                                 .newest_only = tenant.empty() || kind == "overflow",
                                 .duplicate_window = kind == "log" ? 2min : 0min},
                                tenant.empty() ? "" : "the number of tenants",
                                replicas.has_value(),
                                existed},
                               [](std::uint64_t) {});
  if (!tenant.empty() || info.max_bytes.value_or(bytes) >= bytes) return;
  try {
    slow_api.resize_stream(stream.name, bytes);
  } catch (const jetstream::ApiError&) {
    report(options_.logger, LogLevel::warning,
           "the server has little space, so the stream {} holds {} KiB and not {}", stream.name,
           *info.max_bytes / 1024, bytes / 1024);
  }
}

CallContext Streams::context() const {
  return {deadline_after(connection.connected() ? 12s : 2s), closing_.get_token()};
}

// The search for each match starts after the previous match. To save round trips, this searches
// from several consecutive sequences at once. The denser the matches are, the more it uses.
std::vector<StoredMessage> Streams::scan(const Stream& stream, const std::string& filter,
                                         std::uint64_t after, PageSize size) {
  std::vector<StoredMessage> found;
  std::size_t bytes = 0;
  const auto page_has_space = [&] { return found.size() < size.items && bytes < size.bytes; };
  for (std::size_t width = 1; page_has_space();) {
    std::vector<jetstream::MessageQuery> queries;
    queries.reserve(width);
    const std::uint64_t first = after + 1;
    for (std::size_t i = 0; i < width; ++i) {
      queries.push_back(jetstream::MessageQuery::next(first + i, filter));
    }
    auto answers = batch.get_messages(stream.name, queries);
    const std::size_t before = found.size();
    while (after + 1 < first + width && page_has_space()) {
      std::optional<StoredMessage>& next = answers[after + 1 - first];
      if (!next) return found;
      after = next->sequence;
      bytes += next->data.size();
      found.push_back(*std::move(next));
    }
    width = std::min(2 * (found.size() - before), jetstream::BatchApi::max_gets);
  }
  return found;
}

}  // namespace busway::service
