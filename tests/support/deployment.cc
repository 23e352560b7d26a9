#include "tests/support/deployment.h"

#include <fmt/format.h>

#include <csignal>

#include "tests/support/waiting.h"

namespace busway::rig {

std::string busway_program() { return BUSWAY_PROGRAM_FILE; }

ServiceNode::ServiceNode(std::vector<std::string> given_flags) : flags(std::move(given_flags)) {
  start();
}

Process& ServiceNode::launch() {
  kill();
  Command command{{busway_program(), "serve", "--listen", "127.0.0.1:" + std::to_string(port)},
                  environment};
  command.arguments.insert(command.arguments.end(), flags.begin(), flags.end());
  return process_.emplace(command);
}

void ServiceNode::start() {
  Process& process = launch();
  const auto listens = [&] { return process.errors().contains("listening on"); };
  if (!eventually([&] { return listens() || !process.running(); }, std::chrono::seconds(60)) ||
      !listens()) {
    throw std::runtime_error("the service did not start; it said: " + process.errors());
  }
}

void ServiceNode::kill() {
  if (process_) process_->kill();
  earlier_log_ = log();
  process_.reset();
}

int ServiceNode::stop() {
  process_->signal(SIGTERM);
  return process_->wait();
}

Deployment::Deployment(Mode given, const DeploymentSettings& settings) : mode(given) {
  std::vector<std::string> flags = settings.flags;
  if (mode == Mode::single_node) {
    flags.insert(flags.end(), {"--single-node", "--data", store()});
  } else {
    flags.insert(flags.end(),
                 {"--nats", settings.nats.empty() ? server.emplace().address() : settings.nats});
  }
  while (std::ssize(nodes) < (mode == Mode::nats ? settings.nodes : 1)) nodes.emplace_back(flags);
}

std::string Deployment::log() const {
  std::string text;
  for (const ServiceNode& node : nodes) text += node.log();
  return text;
}

void Deployment::crash_and_restart() {
  for (ServiceNode& node : nodes) node.kill();
  for (ServiceNode& node : nodes) node.start();
}

boost::json::value json_of(const http::Response& response, int expected) {
  if (response.status != expected) {
    throw std::runtime_error(fmt::format("the status is {} and not {}: {}", response.status,
                                         expected, response.body.substr(0, 500)));
  }
  boost::json::parse_options deep;
  deep.max_depth = 256;
  return response.body.empty() ? boost::json::value() : boost::json::parse(response.body, {}, deep);
}

}  // namespace busway::rig
