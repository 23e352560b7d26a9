#include "tests/chaos/network.h"

#include <fmt/format.h>
#include <sched.h>
#include <sys/mount.h>

#include <filesystem>
#include <system_error>

#include "tests/support/process.h"

namespace busway::chaos {
namespace {

void run_on(const Host& host, const std::vector<std::string>& words, const std::string& script) {
  rig::Command command{host.launcher};
  command.arguments.insert(command.arguments.end(), words.begin(), words.end());
  const rig::Outcome outcome = rig::run(command, script);
  if (outcome.status != 0) throw std::runtime_error(words[0] + ": " + outcome.errors);
}

void ip(const Host& host, const std::string& script) {
  run_on(host, {"ip", "-batch", "-"}, script);
}
void nft(const Host& host, const std::string& script) { run_on(host, {"nft", "-f", "-"}, script); }

}  // namespace

Network::Network() {
  std::filesystem::create_directories("/run/netns");
  if (unshare(CLONE_NEWNET | CLONE_NEWNS) != 0 ||
      mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
      mount("tmpfs", "/run/netns", "tmpfs", 0, nullptr) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot make namespaces");
  }
  ip({},
     "link set lo up\nlink add hub type bridge\naddr add 10.77.0.1/24 dev hub\nlink set hub up\n");
}

Host Network::add_host() {
  const std::string name = fmt::format("host{}", ++hosts_);
  Host host{fmt::format("10.77.0.{}", hosts_ + 1), {"ip", "netns", "exec", name}};
  ip({}, fmt::format("netns add {0}\nlink add {0} type veth peer name eth0 netns {0}\n"
                     "link set {0} master hub up\n",
                     name));
  ip(host,
     fmt::format("link set lo up\naddr add {}/24 dev eth0\nlink set eth0 up\n", host.address));
  return host;
}

void Network::cut_off(const Host& host, const std::vector<std::string>& others) {
  const std::string peers =
      others.empty() ? "10.77.0.0/24" : fmt::format("{{ {} }}", fmt::join(others, ", "));
  nft(host, fmt::format("table ip cut {{\n"
                        "chain in {{ type filter hook input priority 0; ip saddr {0} drop; }}\n"
                        "chain out {{ type filter hook output priority 0; ip daddr {0} drop; }}\n"
                        "}}\n",
                        peers));
}

void Network::reconnect(const Host& host) { nft(host, "flush ruleset\n"); }

}  // namespace busway::chaos
