#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "http/message.h"
#include "http/refusal.h"

namespace busway::http {

struct ClientSettings {
  /// Such as "https://busway.example:8080".
  std::string url;
  std::string key;
  /// For the admin key to act as.
  std::string tenant{};
  std::string ca_file{};
  std::chrono::milliseconds timeout = std::chrono::minutes(2);
};

/// Calls a service over one connection that it keeps. One thread at a time may use it.
class Client {
 public:
  /// Takes each part of a body, or nothing about once a second. False ends the call.
  using Reader = std::function<bool(std::string_view)>;

  explicit Client(ClientSettings given);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  /// Returns the answer, whatever its status. Throws Error when there is none.
  Response send(const Request& request);
  /// The same without a time limit. A body of status 200 goes to `reader`.
  Response follow(const Request& request, const Reader& reader);

  ClientSettings settings;

 private:
  void* handle_ = nullptr;
};

/// Throws the answer's error unless its status is 2xx: `invalid`, `too_large`, `not_found` or
/// `conflict` where the same request would be refused again, and otherwise `unavailable`.
void require_success(const Response& response);

/// Whether a client's failure may go away by itself.
bool may_pass(const Error& error);

/// For a query or one segment of a path.
std::string percent_encode(std::string_view text);

}  // namespace busway::http
