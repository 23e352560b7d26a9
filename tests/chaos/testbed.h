#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <busway/admin.h>

#include "tests/chaos/journal.h"
#include "tests/chaos/network.h"
#include "tests/chaos/storm.h"
#include "tests/support/nats_server.h"

namespace busway::chaos {

/// Three NATS servers, the clients that use them, and the history of what they did.
class Testbed {
 public:
  struct Client {
    /// These two are as in ClientSettings.
    std::string role;
    std::string variant;
    Host host;
    /// Empty means this program.
    std::string program{};
    std::string journal{};
    std::unique_ptr<rig::Process> process{};

    [[nodiscard]] bool publishes() const { return role == "publisher" || role == "scheduler"; }
  };

  static constexpr std::size_t server_count = 3;

  /// Starts the servers, but no client.
  explicit Testbed(const StormSettings& settings);

  /// Starts the client, with a new journal. A process that it still has is killed.
  void start(Client& client);
  void kill(Client& client);
  /// A member of this version is asked to stop, and must exit with status 0. Any other client is
  /// killed.
  void stop(Client& client);
  Client& client(std::string_view role);

  /// Waits until every group has handled an event that was sent after the moment.
  bool flows_after(std::int64_t moment_ms);
  /// Whether the journal has an event that was sent after the moment.
  static bool has_handled_since(const std::string& journal, std::int64_t moment_ms);
  /// Roughly how many events have been confirmed.
  [[nodiscard]] std::uint64_t confirmed_so_far() const;
  [[nodiscard]] std::string address() const { return cluster_.address(); }
  [[nodiscard]] Admin admin() const;

  /// Stops publishing, lets the groups catch up, and prints the checker's verdict. Returns whether
  /// the run passed, which needs `went_as_planned` too.
  bool finish(bool went_as_planned);

  [[nodiscard]] rig::NatsServer& server(std::size_t index) { return cluster_[index]; }
  [[nodiscard]] const Host& server_host(std::size_t index) const { return server_hosts_[index]; }
  [[nodiscard]] std::deque<Client>& clients() { return clients_; }
  [[nodiscard]] History& history() { return history_; }

 private:
  Host new_host() { return network_ ? network_->add_host() : Host(); }
  std::vector<rig::ServerSettings> server_settings();
  GroupJournals& group(std::string_view name);
  void discard_process(Client& client) const;
  void report_crash(const Client& client);
  void catch_up() const;
  std::size_t redrive_dead_letters();
  void print_logs();

  const StormSettings settings_;
  std::optional<Network> network_;
  const rig::Scratch scratch_;
  std::vector<Host> server_hosts_;
  rig::NatsCluster cluster_;
  History history_;
  std::deque<Client> clients_;
  int crashes_ = 0;
};

}  // namespace busway::chaos
