#include "service/store/streams.h"

#include <fmt/format.h>

#include "jetstream/provision.h"

namespace busway::service {

using jetstream::StoredMessage;

// In base64, replies are a third larger.
constexpr std::size_t gets_at_once = jetstream::most_replies * 3 / 4;

Streams::Streams(nats::Address address, const ServiceOptions& options)
    : news_subject(address.name_space + ".service.news"),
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

void Streams::provide(std::string_view kind, std::string_view tenant, std::uint64_t bytes,
                      bool existed) {
  const Stream stream = locate(kind, tenant);
  const jetstream::Api patient(connection, {deadline_after(30s), closing_.get_token()});
  const std::optional<int>& replicas = options_.jetstream.replicas;
  const jetstream::StreamInfo info =
      jetstream::ensure_stream(patient,
                               {{.name = stream.name,
                                 .subjects = stream.prefix + '>',
                                 .description = fmt::format("Busway service {}, format 1", kind),
                                 .max_bytes = bytes,
                                 .replicas = replicas.value_or(3),
                                 .newest_only = tenant.empty(),
                                 .duplicate_window = kind == "log" ? 2min : 0min},
                                "",
                                replicas.has_value(),
                                existed},
                               [](std::uint64_t) {});
  if (info.max_bytes.value_or(bytes) >= bytes) return;
  try {
    patient.resize_stream(stream.name, bytes);
  } catch (const jetstream::ApiError&) {
    report(options_.logger, LogLevel::warning,
           "the server has little room, so the stream {} holds {} KiB and not {}", stream.name,
           *info.max_bytes / 1024, bytes / 1024);
  }
}

CallContext Streams::context() const {
  return {deadline_after(connection.connected() ? 12s : 2s), closing_.get_token()};
}

std::vector<std::optional<StoredMessage>> Streams::get(const Stream& stream,
                                                       std::span<const std::string> requests) {
  std::vector<std::optional<StoredMessage>> found(requests.size());
  if (connection.is_through_leaf()) {
    std::ranges::transform(requests, found.begin(), [&](const std::string& request) {
      return api().get_message(stream.name, request);
    });
    return found;
  }
  const std::string subject = connection.api_subject("STREAM.MSG.GET." + stream.name);
  for (std::size_t first = 0; first < requests.size(); first += gets_at_once) {
    pipeline.run(
        std::min(gets_at_once, requests.size() - first),
        [&](std::size_t i) { return jetstream::Outgoing{subject, requests[first + i]}; },
        [&](std::size_t i, const jetstream::Message& answer) {
          found[first + i] = jetstream::read_stored_message(answer.data());
        },
        context());
  }
  return found;
}

// Each match tells where to look for the next. To save round trips, it asks from several sequences
// in a row at once, the more the denser the matches are.
std::vector<StoredMessage> Streams::scan(const Stream& stream, const std::string& filter,
                                         std::uint64_t after, PageSize size) {
  std::vector<StoredMessage> found;
  std::size_t bytes = 0;
  const auto has_room = [&] { return found.size() < size.items && bytes < size.bytes; };
  for (std::size_t width = 1; has_room();) {
    std::vector<std::string> requests(width);
    const std::uint64_t first = after + 1;
    for (std::size_t i = 0; i < width; ++i) {
      requests[i] = fmt::format(R"({{"seq":{},"next_by_subj":"{}"}})", first + i, filter);
    }
    auto answers = get(stream, requests);
    const std::size_t before = found.size();
    while (after + 1 < first + width && has_room()) {
      std::optional<StoredMessage>& next = answers[after + 1 - first];
      if (!next) return found;
      after = next->sequence;
      bytes += next->data.size();
      found.push_back(*std::move(next));
    }
    width = std::min(2 * (found.size() - before), gets_at_once);
  }
  return found;
}

void Streams::remove(const Stream& stream, std::span<const std::uint64_t> sequences) {
  const std::string subject = connection.api_subject("STREAM.MSG.DELETE." + stream.name);
  constexpr std::size_t at_once = 256;
  std::string body;
  for (std::size_t first = 0; first < sequences.size(); first += at_once) {
    pipeline.run(
        std::min(at_once, sequences.size() - first),
        [&](std::size_t i) {
          body = fmt::format(R"({{"seq":{},"no_erase":true}})", sequences[first + i]);
          return jetstream::Outgoing{subject, body};
        },
        [](std::size_t, const jetstream::Message& answer) {
          jetstream::read_deletion(answer.data());
        },
        context());
  }
}

}  // namespace busway::service
