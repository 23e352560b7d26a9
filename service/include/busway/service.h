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
#include <busway/pull.h>
#include <busway/receipt.h>

namespace busway {

/// docs/service.md explains each of these under its flag.
struct ServiceOptions {
  /// For a single node: the folder in which the state is kept, in SQLite.
  std::string data{};
  /// For any number of nodes: the address of the JetStream that keeps the state. Give exactly one
  /// of `data` and `nats`.
  std::string nats{};
  /// Its credentials, replicas and connect_timeout apply to `nats`.
  JetStreamOptions jetstream{};
  /// For state that is kept in another NATS account than the bus.
  std::optional<Credentials> state_credentials{};

  /// Any of these keys is accepted as the admin key. With `data`, a missing admin key or master key
  /// is generated and saved in that folder.
  std::vector<std::string> admin_keys{};
  /// Each is 32 bytes in base64. Secrets are encrypted with the first, and decrypted with any.
  std::vector<std::string> master_keys{};

  /// host:port. Port 0 picks a free port, and :port listens on every IPv4 and IPv6 address. If this
  /// is empty, no HTTP is served.
  std::string listen = "127.0.0.1:8080";
  /// Serves the metrics and the probes, without a key or TLS.
  std::string metrics_listen{};
  std::string tls_certificate_file{};
  std::string tls_key_file{};
  std::size_t max_connections = 4096;

  /// Address ranges that endpoints may be in besides the public ones. Plain HTTP is allowed to
  /// these.
  std::vector<std::string> allowed_endpoints{};
  std::string endpoint_ca_file{};
  std::string proxy{};
  std::vector<std::chrono::milliseconds> retry_ladder{
      std::chrono::seconds(30), std::chrono::minutes(2), std::chrono::minutes(10),
      std::chrono::minutes(30), std::chrono::hours(1),   std::chrono::hours(2),
      std::chrono::hours(4),    std::chrono::hours(8)};
  /// A subscription that has been failing for this long is suspended.
  std::chrono::milliseconds suspend_after = std::chrono::days(5);

  /// Channels or patterns to log from the bus even when no subscription takes them.
  std::vector<std::string> capture{};
  std::chrono::milliseconds retention = std::chrono::days(7);
  std::uint64_t max_durable_events = 2'000'000;
  /// The size limits on the log of the tenant `default`, and on the log of each other tenant. A
  /// tenant's dead letters and waiting retries may take half as much again.
  std::uint64_t log_bytes = 2048 * mebibyte;
  std::uint64_t tenant_log_bytes = 256 * mebibyte;
  /// The budget of a tenant's overflow, as a multiple of the size limit on its log.
  std::uint64_t overflow_factor = 4;
  std::size_t max_tenants = 1000;

  Logger logger = log_to_stderr;
};

/// One node of the service, on a bus that must outlive it. Thread-safe.
///
/// It publishes each logged event on the bus. On `inproc://` with `data`, those events and the
/// bus's dead letters are kept in that folder, so each consumer group gets them across restarts. A
/// group is owed the events from its first `subscribe` on, so subscribe before you start the
/// service.
class Service {
 public:
  /// Returns once it is serving. Throws Error.
  Service(Bus& bus, ServiceOptions options);
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  /// Answers the requests that it has accepted and finishes the webhook attempts in flight, within
  /// about 15 seconds.
  ~Service();

  /// Stores events as Intake describes, with the rights of the tenant's owner. When it returns, the
  /// events survive kill -9. They will reach every matching webhook and, unless they are durable,
  /// the bus.
  std::vector<Receipt> ingest(std::span<const Event> events);
  Receipt ingest(const Event& event) { return ingest({&event, 1}).front(); }
  /// Wraps `ingest` for use by an OutboxRelay.
  [[nodiscard]] Intake intake() {
    return [this](std::span<const Event> events) { return ingest(events); };
  }

  /// Runs handlers on this service's pull subscriptions, with the rights of the admin key. End its
  /// subscriptions before the service, or the events that they hold come again.
  [[nodiscard]] Puller puller() const;

  /// Such as "http://127.0.0.1:8080". Empty when it serves no HTTP.
  [[nodiscard]] std::string url() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace busway
