#pragma once

#include <chrono>
#include <deque>
#include <map>
#include <memory>
#include <stop_token>

#include <busway/options.h>

#include "base/mutex.h"
#include "base/storage_codec.h"
#include "bindings/nats/namespace/address.h"
#include "bindings/nats/namespace/layout.h"
#include "jetstream/api.h"
#include "jetstream/pipeline.h"
#include "jetstream/provision.h"
#include "jetstream/records.h"

namespace busway::nats {

/// How long a call to the server may take. A failover takes up to about ten seconds.
inline constexpr std::chrono::seconds api_timeout{30};

/// One namespace on one NATS system: the connection, and the streams. Thread-safe.
class NamespaceClient {
 public:
  enum class WhenNew : std::uint8_t { create, leave };

  /// Connects, and creates the streams that are missing. With `WhenNew::leave`, it creates nothing
  /// in a namespace that does not exist yet. Throws Error.
  NamespaceClient(Address address, const std::shared_ptr<const BusOptions>& options,
                  WhenNew when_new = WhenNew::create);

  [[nodiscard]] const BusOptions& options() const { return *options_; }
  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] jetstream::Connection& connection() { return connection_; }
  [[nodiscard]] const StorageCodec& codec() const { return *codec_; }
  [[nodiscard]] std::shared_ptr<const StorageCodec> shared_codec() const { return codec_; }
  /// Makes the codec follow the settings in the stream's metadata.
  void follow_encoding(const jetstream::StreamInfo& events) const;

  [[nodiscard]] jetstream::Api api(std::chrono::milliseconds timeout = api_timeout,
                                   std::stop_token stop = {}) {
    return {connection_, {deadline_after(timeout), std::move(stop)}};
  }
  [[nodiscard]] jetstream::Records records(const jetstream::Api& api) const {
    return {api, layout_.state_stream};
  }

  /// It is made on first use, because it costs a subscription and a thread.
  jetstream::Pipeline& pipeline();

  /// Creates those of the required streams that are missing, and returns the stream of events.
  jetstream::StreamInfo ensure_streams(const jetstream::Api& api) const;
  /// Creates the stream `<namespace>_<kind>` for the subjects `<namespace>.<kind>.>` if it is
  /// missing. It gets the event stream's replicas, and that stream's size divided by
  /// `size_divisor`, halved until the server has space for it. Throws Error.
  jetstream::StreamInfo ensure_optional_stream(const jetstream::Api& api, std::string_view kind,
                                               std::uint64_t size_divisor) const;

  /// A connection for one member to pull on, until it is given back. The server drops a connection
  /// that falls 64 MiB behind, which the pulls of many members would make it. Throws Error.
  jetstream::Connection& borrow_connection();
  void give_back(jetstream::Connection& connection);

  void close();

 private:
  NamespaceClient(Address address, std::shared_ptr<const BusOptions> options, WhenNew when_new,
                  Deadline deadline);
  jetstream::StreamInfo ensure_stream(const jetstream::Api& api, std::string_view kind,
                                      jetstream::StreamRequest request) const;
  void check_encoding(const jetstream::StreamInfo& events) const;
  void report_state(ConnectionState state) const;

  const std::shared_ptr<const BusOptions> options_;
  const Layout layout_;
  const std::shared_ptr<StorageCodec> codec_;
  bool opened_ = false;
  const jetstream::ConnectOptions connect_options_;
  jetstream::Connection connection_;
  Mutex pipeline_mutex_;
  std::optional<jetstream::Pipeline> pipeline_ GUARDED_BY(pipeline_mutex_);
  Mutex borrowing_mutex_;
  std::deque<jetstream::Connection> more_connections_ GUARDED_BY(borrowing_mutex_);
  std::map<jetstream::Connection*, int> borrowers_ GUARDED_BY(borrowing_mutex_){{&connection_, 0}};
};

}  // namespace busway::nats
