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
  /// The tenant that the admin key acts as.
  std::string tenant{};
  std::string ca_file{};
  std::chrono::milliseconds timeout = std::chrono::minutes(2);
};

/// Sends requests to one server over a connection that it keeps open. One thread at a time may use
/// it.
class Client {
 public:
  /// Called with each part of a body, and with an empty part about once a second. It returns false
  /// to end the request.
  using Reader = std::function<bool(std::string_view)>;

  explicit Client(ClientSettings given);

  /// Returns the response, whatever its status. Throws Error if none arrives.
  Response send(const Request& request);
  /// Like `send`, but with no timeout. If the status is 200, the body is streamed to `reader`.
  Response follow(const Request& request, const Reader& reader);

  ClientSettings settings;

 private:
  /// The handle of libcurl.
  std::unique_ptr<void, void (*)(void*)> handle_;
};

/// Whether a request that failed with this error may succeed if it is sent again later.
bool is_temporary(const Error& error);

/// Escapes text for use as a query value or as one segment of a path.
std::string percent_encode(std::string_view text);

}  // namespace busway::http
