#pragma once

#include <boost/json.hpp>

#include <atomic>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "http/client.h"
#include "tests/support/nats_server.h"

namespace busway::rig {

inline const std::string admin_key = "the-admin-key-of-a-test";
inline const std::string master_key = "bWFzdGVyLWtleS1vZi1hLXRlc3QtMzItYnl0ZXMhISE=";
inline const std::string module_path = "/v1/m/eventing";

/// The path of this build's `busway`.
std::string busway_program();

/// One real `busway serve` on loopback, with the keys above. It may send to 127.0.0.1.
class ServiceNode {
 public:
  /// Returns once it is ready, and throws if it does not become ready.
  explicit ServiceNode(std::vector<std::string> given_flags);

  void start();
  /// Starts it, and does not wait.
  Process& launch();
  /// Sends SIGKILL.
  void kill();
  /// Sends SIGTERM, and returns the exit status.
  int stop();

  [[nodiscard]] std::string url() const { return "http://127.0.0.1:" + std::to_string(port); }
  [[nodiscard]] pid_t id() const { return process_->id(); }
  /// The log of all its runs.
  [[nodiscard]] std::string log() const {
    return earlier_log_ + (process_ ? process_->errors() : "");
  }

  const std::uint16_t port = free_port();
  // Changes to these take effect at its next start.
  std::vector<std::string> flags;
  std::vector<std::string> environment{"BUSWAY_ADMIN_KEY=" + admin_key,
                                       "BUSWAY_MASTER_KEY=" + master_key,
                                       "BUSWAY_ALLOW_ENDPOINT=127.0.0.1/32"};

 private:
  std::optional<Process> process_;
  std::string earlier_log_;
};

enum class Mode : std::uint8_t { single_node, nats };

struct DeploymentSettings {
  std::vector<std::string> flags{};
  /// This applies only to a service on NATS.
  int nodes = 2;
  /// If this is empty, the deployment starts its own NATS server.
  std::string nats{};
};

/// The service in one mode, with a store of its own.
class Deployment {
 public:
  explicit Deployment(Mode given, const DeploymentSettings& settings = {});

  /// Each call picks the next node in turn. Thread-safe.
  [[nodiscard]] std::string url() const { return nodes[turn_++ % nodes.size()].url(); }
  /// The folder that holds all stored data.
  [[nodiscard]] std::string store() const {
    return server ? server->store() : scratch.path("data");
  }
  [[nodiscard]] std::string log() const;
  /// Kills every node, and then starts each.
  void crash_and_restart();

  const Mode mode;
  Scratch scratch;
  std::optional<NatsServer> server;
  std::deque<ServiceNode> nodes;

 private:
  mutable std::atomic<std::size_t> turn_ = 0;
};

/// Parses the body. Throws unless the status is the expected one.
boost::json::value json_of(const http::Response& response, int expected = 200);

}  // namespace busway::rig
