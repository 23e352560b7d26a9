#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "tests/support/process.h"
#include "tests/support/sockets.h"

namespace busway::rig {

/// The program that NATS_SERVER names, or else the one that ./dev downloads.
std::string default_server_program();
/// Returns 10 for version 2.10.27.
int minor_version_of(const std::string& program);

struct ServerSettings {
  std::string program = default_server_program();
  bool jetstream = true;
  /// Lines for the `jetstream` block, and for the top level.
  std::string jetstream_lines = "max_file_store: 64GB";
  std::string lines{};
  std::string host = "127.0.0.1";
  std::uint16_t port = free_port();
  /// What to run it under, such as `ip netns exec`.
  std::vector<std::string> launcher{};
};

/// A real nats-server with a store of its own. Its constructor throws when it does not come up.
class NatsServer {
 public:
  explicit NatsServer(ServerSettings settings = {});

  [[nodiscard]] std::string address(std::string_view name_space = {}) const;
  [[nodiscard]] std::string host_and_port() const;
  [[nodiscard]] std::uint16_t port() const { return settings_.port; }

  void start();
  /// Sends SIGKILL.
  void kill() { process_.reset(); }
  /// Shuts the server down cleanly.
  void stop();
  void signal(int number) const;
  void wipe_store() const;
  [[nodiscard]] std::string store() const { return scratch_.path("store"); }
  [[nodiscard]] std::string log() const { return process_ ? process_->errors() : ""; }

 private:
  ServerSettings settings_;
  Scratch scratch_;
  std::optional<Process> process_;
};

/// Three servers that replicate.
class NatsCluster {
 public:
  explicit NatsCluster(std::vector<ServerSettings> members = on_loopback(""));

  static std::vector<ServerSettings> on_loopback(const std::string& more_jetstream_lines);

  [[nodiscard]] std::string address(std::string_view name_space = {}) const;
  /// Server `i` is called "n<i>".
  NatsServer& operator[](std::size_t i) { return servers_.at(i); }

 private:
  std::deque<NatsServer> servers_;
};

}  // namespace busway::rig
