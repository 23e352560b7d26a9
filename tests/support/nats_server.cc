#include "tests/support/nats_server.h"

#include <fmt/format.h>

#include <csignal>

#include "jetstream/provision.h"
#include "tests/support/waiting.h"

namespace busway::rig {

namespace {

bool can_replicate(const NatsServer& server) {
  using namespace std::chrono_literals;
  jetstream::Connection connection({{server.host_and_port()}}, deadline_after(10s),
                                   [](bool, const std::string&) {});
  const jetstream::Api api(connection, {deadline_after(12s)});
  try {
    jetstream::ensure_stream(api, {{"probe", "probe", "", 1U << 20U, 3}, {}, true},
                             [](std::uint64_t) {});
    api.delete_stream("probe");
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

std::string default_server_program() {
  return environment("NATS_SERVER", BUSWAY_DOWNLOADED_SERVER);
}

int minor_version_of(const std::string& program) {
  const Outcome outcome = run({{program, "--version"}});
  const std::size_t start = outcome.output.find("v2.");
  if (start == std::string::npos) throw std::runtime_error("no nats-server: " + outcome.errors);
  return std::stoi(outcome.output.substr(start + 3));
}

NatsServer::NatsServer(ServerSettings settings) : settings_(std::move(settings)) {
  const std::string jetstream =
      fmt::format("jetstream {{\nstore_dir: \"{}\"\n{}\n}}", store(), settings_.jetstream_lines);
  scratch_.write("nats.conf", fmt::format("listen: \"{}\"\n{}\n{}\n", host_and_port(),
                                          settings_.jetstream ? jetstream : "", settings_.lines));
  start();
}

std::string NatsServer::host_and_port() const {
  return fmt::format("{}:{}", settings_.host, settings_.port);
}

std::string NatsServer::address(std::string_view name_space) const {
  return fmt::format("nats://{}/{}", host_and_port(), name_space);
}

void NatsServer::start() {
  Command command{settings_.launcher};
  command.arguments.insert(command.arguments.end(),
                           {settings_.program, "-c", scratch_.path("nats.conf")});
  Process& process = process_.emplace(command);
  const auto is_ready = [&] { return log().contains("Server is ready"); };
  if (!eventually([&] { return is_ready() || !process.running(); }, std::chrono::minutes(1)) ||
      !is_ready()) {
    throw std::runtime_error("nats-server did not start: " + log());
  }
}

void NatsServer::stop() {
  signal(SIGINT);
  if (process_) process_->wait();
}

void NatsServer::signal(int number) const {
  if (process_) process_->signal(number);
}

void NatsServer::wipe_store() const { std::filesystem::remove_all(store()); }

std::vector<ServerSettings> NatsCluster::on_loopback(const std::string& more_jetstream_lines) {
  std::vector<ServerSettings> members(3);
  for (ServerSettings& member : members) {
    member.port = free_port();
    member.jetstream_lines += "\n" + more_jetstream_lines;
  }
  return members;
}

NatsCluster::NatsCluster(std::vector<ServerSettings> members) {
  std::vector<std::string> routes;
  routes.reserve(members.size());
  for (const ServerSettings& member : members) {
    routes.push_back(fmt::format("{}:{}", member.host, free_port()));
  }
  for (std::size_t i = 0; i < members.size(); ++i) {
    members[i].lines += fmt::format(
        "\nserver_name: n{}\ncluster {{\nname: test\nlisten: \"{}\"\nroutes: [\"nats://{}\"]\n}}",
        i, routes[i], fmt::join(routes, "\", \"nats://"));
    servers_.emplace_back(members[i]);
  }
  // About one new 2.10 cluster in ten leaves a server out of its first election, and that server
  // never joins later.
  for (int starts = 1; !can_replicate(servers_.front()); ++starts) {
    if (starts == 5)
      throw std::runtime_error("the cluster does not form: " + servers_.front().log());
    for (NatsServer& server : servers_) server.kill();
    for (NatsServer& server : servers_) {
      server.wipe_store();
      server.start();
    }
  }
}

std::string NatsCluster::address(std::string_view name_space) const {
  std::vector<std::string> hosts;
  hosts.reserve(servers_.size());
  for (const NatsServer& server : servers_) hosts.push_back(server.host_and_port());
  return fmt::format("nats://{}/{}", fmt::join(hosts, ","), name_space);
}

}  // namespace busway::rig
