#pragma once

#include <functional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "bindings/nats/namespace/address.h"
#include "jetstream/api.h"
#include "jetstream/batch_api.h"
#include "jetstream/pipeline.h"
#include "service/store/store.h"

namespace busway::service {

/// One stream of the service.
struct Stream {
  std::string name;
  /// Its subjects begin with this, which ends in a dot.
  std::string prefix;
};

/// The service's connection to JetStream, and the names and sizes of its streams.
/// Thread-safe. Every call throws Error.
class Streams {
 public:
  Streams(nats::Address address, const ServiceOptions& options,
          std::shared_ptr<const StorageCodec> storage_codec);

  /// `kind` is "config", "progress", "log", "letters", "overflow" or "history". The last four
  /// belong to a tenant, and "letters" is the stored name of its stream of delivery records.
  [[nodiscard]] Stream locate(std::string_view kind, std::string_view tenant = {}) const;
  /// Creates the stream with this size. If the server lacks the space, a tenant's stream throws
  /// `full`. Any other stream is made smaller with a warning, and is enlarged later if possible.
  void ensure_stream(std::string_view kind, std::string_view tenant, std::uint64_t bytes,
                     bool existed = false);

  /// The deadline for one call. It is long enough for a failover, but short while there is no
  /// connection at all, so that callers get their error sooner.
  [[nodiscard]] CallContext context() const;
  [[nodiscard]] jetstream::Api api() { return {connection, context()}; }

  /// The messages after a sequence whose subjects match the filter.
  std::vector<jetstream::StoredMessage> scan(const Stream& stream, const std::string& filter,
                                             std::uint64_t after, PageSize size);

  /// Decrypts a message of a log.
  [[nodiscard]] NewEntry read_entry(const std::string& stream, std::uint64_t seq,
                                    std::string stored) const {
    return std::make_shared<Entry>(seq, codec->decode(std::move(stored), stream));
  }

  void close() { closing_.request_stop(); }

  /// The place of a log entry is the name of its stream, and that of anything else its subject.
  const std::shared_ptr<const StorageCodec> codec;
  /// Nodes notify each other of appends on this subject. No stream stores it.
  const std::string append_subject;
  jetstream::Connection connection;
  jetstream::Pipeline pipeline{connection};
  const jetstream::BatchApi batch{pipeline, [this] { return context(); }};
  /// Where each StoreLock is kept. The store sets it before it opens a tenant.
  KeyValueStore* locks = nullptr;

 private:
  const std::string name_space_;
  const ServiceOptions& options_;
  std::stop_source closing_;
};

/// A message's subject, headers and framing.
inline constexpr std::uint64_t message_overhead = 170;

/// The largest sizes of a tenant's two streams. They exceed the tenant's limits, because nodes
/// notice only after a delay that a limit was reached.
constexpr std::uint64_t log_stream_bytes(std::uint64_t limit) {
  return limit / 8 * 9 + 40 * mebibyte;
}
constexpr std::uint64_t delivery_stream_bytes(std::uint64_t limit) {
  return limit / 8 * 5 + 8 * mebibyte;
}

std::unique_ptr<TenantStore> open_jetstream_tenant(Streams& streams, const std::string& tenant,
                                                   std::uint64_t limit);

}  // namespace busway::service
