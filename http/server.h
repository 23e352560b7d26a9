#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>

#include "http/message.h"

namespace busway::http {

inline constexpr std::size_t max_body_bytes = std::size_t{32} * 1024 * 1024;

/// Sends the response to a request. Call it once, from any thread, while the server exists. With a
/// large body, it may wait for the server's thread.
using Respond = std::function<void(Response)>;
/// Called on the server's one thread, so it must not block or throw.
using Handler = std::function<void(Request, Respond)>;

struct ServerSettings {
  /// host:port, where port 0 picks a free port. An empty host means every IPv4 and IPv6 address.
  std::string address;
  std::string certificate_file{};
  std::string key_file{};
  std::size_t max_connections = 256;
};

/// An HTTP/1.1 server that serves all connections on one thread. When connections or memory run
/// short, it closes the connections that have been slow or idle longest, or whose key uses the
/// most, so that one client cannot keep the others out.
class Server {
 public:
  /// Binds the address. Throws Error.
  explicit Server(const ServerSettings& settings);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  /// Starts the thread "busway-http". Throws Error.
  void start(Handler handler);
  /// Stops accepting requests, and waits up to `grace` for the pending ones to be answered. Once it
  /// returns, neither the handler nor any feed is called again.
  void stop(std::chrono::milliseconds grace);

  /// Such as "http://127.0.0.1:8080".
  [[nodiscard]] const std::string& url() const;

 private:
  class EventLoop;
  std::unique_ptr<EventLoop> loop_;
};

}  // namespace busway::http
