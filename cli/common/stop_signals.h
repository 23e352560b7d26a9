#pragma once

#include <atomic>
#include <csignal>

namespace busway::cli {

/// Once this is constructed, the first SIGINT or SIGTERM asks for a clean stop, and a second ends
/// the program.
class StopSignals {
 public:
  StopSignals() {
    struct sigaction action{};
    action.sa_handler = [](int) { flag = true; };
    action.sa_flags = SA_RESTART | SA_RESETHAND;
    sigaction(SIGINT, &action, nullptr);
    sigaction(SIGTERM, &action, nullptr);
  }

  [[nodiscard]] bool received() const { return flag; }  // NOLINT(*-to-static)

 private:
  static inline std::atomic<bool> flag = false;
};

}  // namespace busway::cli
