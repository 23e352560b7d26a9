#pragma once

#include <functional>

#include <busway/pull.h>

#include "http/client.h"

namespace busway {

/// How a Puller reaches its service.
class Puller::Connector {
 public:
  /// Sends one request, with a key, and returns the response. One thread at a time uses it. Throws
  /// Error if no response arrives.
  using Transport = std::function<http::Response(const http::Request&)>;

  /// Returns a new transport that acts as the tenant. If that is empty, the key decides.
  std::function<Transport(const std::string& tenant)> connect;
  /// The role of the subscriptions that it creates.
  std::string role;
  Logger logger;
};

Puller http_puller(http::ClientSettings settings, Logger logger);

}  // namespace busway
