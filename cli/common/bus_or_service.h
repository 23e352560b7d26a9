#pragma once

#include <string>

#include <busway/options.h>

#include "bus/schema/protobuf_types.h"
#include "client/service_client.h"

namespace busway::cli {

/// The value of an environment variable, or an empty text if it is unset.
std::string environment(const char* name);

/// The bus or the service that a command works on.
struct Target {
  std::string nats;
  std::string server;
  /// Whether each address came from a flag, rather than from the environment.
  bool nats_is_flag = false;
  bool server_is_flag = false;
  std::string server_ca;
  /// The tenant that the admin key acts as.
  std::string tenant;
  double wait_seconds = 2;
  double timeout_seconds = 30;
  JetStreamOptions jetstream;
  bool compress = false;
  bool allow_clear_text = false;
  /// A file that describes the Protocol Buffers payloads that are to be shown as JSON.
  std::string descriptor_set;

  /// Chooses for a command that can work on either. A flag wins over a variable. Throws UsageError
  /// if neither or both were given.
  [[nodiscard]] bool is_service() const;
  /// Throws UsageError if the address is missing or malformed.
  [[nodiscard]] const std::string& bus_address() const;
  /// Includes the secrets, which come only from the environment.
  [[nodiscard]] BusOptions bus_options() const;
  /// Null without `descriptor_set`. Throws Error.
  [[nodiscard]] std::unique_ptr<const ProtobufTypes> protobuf_types() const;
  /// Throws UsageError if there is no key or the URL is malformed.
  [[nodiscard]] http::ClientSettings service_settings() const;
  [[nodiscard]] client::ServiceClient service_client() const {
    return client::ServiceClient(service_settings());
  }
};

}  // namespace busway::cli
