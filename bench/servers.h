#pragma once

#include <functional>
#include <stdexcept>
#include <string>

namespace busway::bench {

/// Gives an address that ends in a slash. The servers start at the first call, and stop when the
/// last copy of the function is gone.
using Address = std::function<std::string()>;

struct Deployment {
  /// The server's minor version. The default, 2.10, is the oldest that Busway supports.
  int minor_version = 10;
  bool three_replicas = false;
  bool sync_always = false;
};

/// Servers of the benchmark's own, on loopback. Calling it throws MissingServer when their program
/// is not there.
Address own_servers(Deployment deployment);

class MissingServer : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace busway::bench
