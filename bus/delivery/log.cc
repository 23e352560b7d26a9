#include "bus/delivery/log.h"

#include <cstdio>

namespace busway {

void log_to_stderr(LogLevel level, std::string_view message) {
  if (level == LogLevel::info) return;
  fmt::print(stderr, "busway: {}: {}\n", level == LogLevel::error ? "error" : "warning", message);
}

void log_line(const Logger& logger, LogLevel level, std::string_view message) noexcept {
  try {
    if (logger) logger(level, message);
  } catch (...) {  // NOLINT(bugprone-empty-catch)
    // A broken logger must not stop delivery, and there is nowhere left to report it.
  }
}

}  // namespace busway
