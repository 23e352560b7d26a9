#include "bench/servers.h"

#include <fmt/format.h>

#include <memory>

#include "bench/runs.h"
#include "tests/support/nats_server.h"

namespace busway::bench {
namespace {

// `./dev bench` unpacks the newer ones beside the build's bin folder.
std::string program_for(int minor_version) {
  std::string program = rig::default_server_program();
  if (rig::minor_version_of(program) >= minor_version) return program;
  program = sibling_program("../servers/sid/usr/sbin/nats-server");
  if (std::filesystem::exists(program)) return program;
  throw MissingServer(
      fmt::format("it needs nats-server 2.{}, which ./dev bench downloads", minor_version));
}

class Servers {
 public:
  explicit Servers(Deployment deployment) {
    std::vector<rig::ServerSettings> members(deployment.three_replicas ? 3 : 1);
    for (rig::ServerSettings& member : members) {
      member.program = program_for(deployment.minor_version);
      if (deployment.sync_always) member.jetstream_lines += "\nsync_interval: always";
    }
    if (deployment.three_replicas) {
      cluster_.emplace(members);
    } else {
      server_.emplace(members[0]);
    }
  }

  // Every client of a cluster is given the same server, which may not be the stream's leader.
  [[nodiscard]] std::string address() { return (cluster_ ? (*cluster_)[0] : *server_).address(); }

 private:
  std::optional<rig::NatsServer> server_;
  std::optional<rig::NatsCluster> cluster_;
};

}  // namespace

Address own_servers(Deployment deployment) {
  return [deployment, servers = std::make_shared<std::optional<Servers>>()] {
    return (*servers ? **servers : servers->emplace(deployment)).address();
  };
}

}  // namespace busway::bench
