#pragma once

#include <string>
#include <vector>

namespace busway::chaos {

struct Host {
  std::string address = "127.0.0.1";
  /// Words that run a command on it.
  std::vector<std::string> launcher{};
};

/// Hosts on one bridge, each in a network namespace. Making one moves this process into new network
/// and mount namespaces, so nothing of it touches the machine, and all of it ends with the process.
/// It needs root, and must be made before any thread.
class Network {
 public:
  Network();

  Host add_host();

  /// Drops every packet between the host and those addresses; with none, between it and all.
  static void cut_off(const Host& host, const std::vector<std::string>& others = {});
  static void reconnect(const Host& host);

 private:
  int hosts_ = 0;
};

}  // namespace busway::chaos
