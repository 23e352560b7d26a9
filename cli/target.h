#pragma once

#include <string>

#include <busway/options.h>

namespace busway::cli {

/// Empty when the variable is unset.
std::string environment(const char* name);

/// The bus or the service that a command works on.
struct Target {
  std::string nats;
  std::string server;
  bool nats_is_flag = false;
  bool server_is_flag = false;
  std::string server_ca;
  /// For the admin key to act as.
  std::string tenant;
  double wait_seconds = 2;
  double timeout_seconds = 30;
  JetStreamOptions jetstream;

  /// For a command that can reach either. A flag outranks a variable. Throws WrongCall on a tie.
  [[nodiscard]] bool is_service() const;
  /// Throws WrongCall when none was given.
  [[nodiscard]] const std::string& address() const;
  /// With the secrets, which come only from the environment.
  [[nodiscard]] BusOptions options() const;
};

}  // namespace busway::cli
