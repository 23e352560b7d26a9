#pragma once

#include <functional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "bindings/nats/namespace/address.h"
#include "jetstream/api.h"
#include "jetstream/pipeline.h"
#include "service/store/store.h"

namespace busway::service {

/// One stream of the service.
struct Stream {
  std::string name;
  /// Its subjects begin with this, which ends in a dot.
  std::string prefix;
};

/// The service's connection to JetStream, and the bulk operations that its streams share.
/// Thread-safe. Every call throws Error.
class Streams {
 public:
  Streams(nats::Address address, const ServiceOptions& options);

  /// `kind` is config, progress, log or letters. The last two belong to a tenant.
  [[nodiscard]] Stream locate(std::string_view kind, std::string_view tenant = {}) const;
  /// Creates the stream with that size or what the server can spare, or enlarges it if it can.
  void provide(std::string_view kind, std::string_view tenant, std::uint64_t bytes,
               bool existed = false);

  /// Long enough for a failover. While there is no connection at all, callers hear sooner.
  [[nodiscard]] CallContext context() const;
  [[nodiscard]] jetstream::Api api() { return {connection, context()}; }

  /// The leader's answer to each of these bodies of STREAM.MSG.GET.
  std::vector<std::optional<jetstream::StoredMessage>> get(const Stream& stream,
                                                           std::span<const std::string> requests);
  /// The messages after a sequence whose subjects fit the filter.
  std::vector<jetstream::StoredMessage> scan(const Stream& stream, const std::string& filter,
                                             std::uint64_t after, PageSize size);
  void remove(const Stream& stream, std::span<const std::uint64_t> sequences);

  void close() { closing_.request_stop(); }

  /// Not stored: nodes tell each other of appends here.
  const std::string news_subject;
  jetstream::Connection connection;
  jetstream::Pipeline pipeline{connection};

 private:
  const std::string name_space_;
  const ServiceOptions& options_;
  std::stop_source closing_;
};

/// The body of a request for one message.
inline std::string at_sequence(std::uint64_t sequence) {
  return fmt::format(R"({{"seq":{}}})", sequence);
}

/// The sizes of a tenant's two streams. They leave room past the limits, which nodes learn of late.
constexpr std::uint64_t log_stream_bytes(std::uint64_t limit) {
  return limit / 8 * 9 + 40 * mebibyte;
}
constexpr std::uint64_t letter_stream_bytes(std::uint64_t limit) {
  return limit / 8 * 5 + 8 * mebibyte;
}

std::unique_ptr<TenantStore> open_jetstream_tenant(Streams& streams, const std::string& tenant,
                                                   std::uint64_t limit);

}  // namespace busway::service
