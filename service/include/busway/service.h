// Start here for durable intake and webhooks inside your own program.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <busway/bus.h>
#include <busway/receipt.h>

namespace busway {

/// docs/service.md explains each of these under its flag.
struct ServiceOptions {
  /// The state is kept in SQLite under this folder, for one node...
  std::string data{};
  /// ...or in JetStream at this address, for any number. Give exactly one of the two.
  std::string nats{};
  /// Its credentials, replicas and connect_timeout apply to `nats`.
  JetStreamOptions jetstream{};
  /// For state that is kept in another NATS account than the bus.
  std::optional<Credentials> state_credentials{};

  /// With `data`, a missing one of these is made and saved in that folder. Any admin key works.
  std::vector<std::string> admin_keys{};
  /// Each is 32 bytes in base64. The first seals, and any may open.
  std::vector<std::string> master_keys{};

  /// host:port, where port 0 is any, and :port is every IPv4 and IPv6 address. Empty serves no
  /// HTTP.
  std::string listen = "127.0.0.1:8080";
  /// Serves the metrics and the probes, without a key or TLS.
  std::string metrics_listen{};
  std::string tls_certificate_file{};
  std::string tls_key_file{};
  std::size_t max_connections = 4096;

  /// Address ranges that endpoints may be in besides the public ones, over plain HTTP too.
  std::vector<std::string> allowed_endpoints{};
  std::string endpoint_ca_file{};
  std::string proxy{};
  std::vector<std::chrono::milliseconds> retry_ladder{
      std::chrono::seconds(30), std::chrono::minutes(2), std::chrono::minutes(10),
      std::chrono::minutes(30), std::chrono::hours(1),   std::chrono::hours(2),
      std::chrono::hours(4),    std::chrono::hours(8)};

  /// Channels or patterns to log from the bus even when no subscription takes them.
  std::vector<std::string> capture{};
  std::chrono::milliseconds retention = std::chrono::days(7);
  std::uint64_t max_durable_events = 2'000'000;
  /// The limit on the log of the tenant `default`, and on each other's. A tenant's dead letters and
  /// waiting retries may take half as much again.
  std::uint64_t log_bytes = 2048 * mebibyte;
  std::uint64_t tenant_log_bytes = 256 * mebibyte;
  std::size_t max_tenants = 1000;

  Logger logger = log_to_stderr;
};

/// One node of the service, on a bus that must outlive it. Thread-safe.
///
/// It starts by passing on to the bus what the log still owes it. An in-process bus keeps nothing
/// for later subscribers, so subscribe first.
class Service {
 public:
  /// Returns once it is serving. Throws Error.
  Service(Bus& bus, ServiceOptions options);
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  /// Answers the requests in hand and finishes the attempts under way, within about 15 seconds.
  ~Service();

  /// As Intake says, with the rights of the tenant's owner. When it returns, the events survive
  /// kill -9, and will reach every matching webhook and, unless durable, the bus.
  std::vector<Receipt> ingest(std::span<const Event> events);
  Receipt ingest(const Event& event) { return ingest({&event, 1}).front(); }
  /// `ingest`, for an OutboxRelay.
  [[nodiscard]] Intake intake() {
    return [this](std::span<const Event> events) { return ingest(events); };
  }

  /// Such as "http://127.0.0.1:8080". Empty when it serves no HTTP.
  [[nodiscard]] std::string url() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace busway
