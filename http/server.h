#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>

#include "http/message.h"

namespace busway::http {

inline constexpr std::size_t max_body_bytes = std::size_t{32} * 1024 * 1024;

/// Answers a request. Any thread may call it, once, for as long as the server exists. With a
/// large body, it may wait for the server's thread.
using Respond = std::function<void(Response)>;
/// Called on the server's one thread, so it must not block or throw.
using Handler = std::function<void(Request, Respond)>;

struct ServerSettings {
  /// host:port, where port 0 is any. An empty host is every IPv4 and IPv6 address.
  std::string address;
  std::string certificate_file{};
  std::string key_file{};
  std::size_t max_connections = 256;
};

/// HTTP/1.1. A connection costs no thread. When connections or memory run short, the clients that
/// have been slowest or idle longest, or whose key holds the most, are cut off, so they cannot keep
/// others out.
class Server {
 public:
  /// Takes the address. Throws Error.
  explicit Server(const ServerSettings& settings);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  void start(Handler handler);
  /// Takes no more requests, and gives those in hand this long to be answered. After that it calls
  /// the handler and the feeds no more.
  void stop(std::chrono::milliseconds grace);

  /// Such as "http://127.0.0.1:8080".
  [[nodiscard]] const std::string& url() const;

 private:
  class Hub;
  std::unique_ptr<Hub> hub_;
};

}  // namespace busway::http
