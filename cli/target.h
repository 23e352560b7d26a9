#pragma once

#include <string>

#include <busway/options.h>

namespace busway::cli {

/// The bus that a command works on.
struct Target {
  std::string nats;
  double wait_seconds = 2;
  double timeout_seconds = 30;
  JetStreamOptions jetstream;

  /// Throws WrongCall when none was given.
  [[nodiscard]] const std::string& address() const;
  /// With the secrets, which come only from the environment.
  [[nodiscard]] BusOptions options() const;
};

}  // namespace busway::cli
