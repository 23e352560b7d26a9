#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <string>
#include <string_view>
#include <thread>

#include "base/mutex.h"

namespace busway::rig {

/// A loopback port that nothing uses, and that no other test will take while this process lives.
std::uint16_t free_port();

/// A TCP socket on loopback.
class Socket {
 public:
  static Socket listen(std::uint16_t port);
  /// The result is not open if nothing listens there.
  static Socket connect(std::uint16_t port);

  Socket(Socket&& other) noexcept;
  Socket& operator=(Socket&&) = delete;
  ~Socket();

  [[nodiscard]] bool is_open() const { return descriptor_ >= 0; }
  [[nodiscard]] int descriptor() const { return descriptor_; }
  /// The result is not open after `shut`.
  [[nodiscard]] Socket accept() const;
  /// Returns an empty string once the connection has ended.
  [[nodiscard]] std::string read() const;
  bool write(std::string_view bytes) const;  // NOLINT(*-nodiscard)
  /// Ends every call that waits on it.
  void shut() const;

 private:
  explicit Socket(int descriptor) : descriptor_(descriptor) {}
  int descriptor_;
};

/// Forwards a loopback port to another, and breaks the path on request.
class Proxy {
 public:
  explicit Proxy(std::uint16_t target);
  Proxy(const Proxy&) = delete;
  Proxy& operator=(const Proxy&) = delete;
  ~Proxy();

  [[nodiscard]] std::uint16_t port() const { return port_; }

  /// Discards what the server sends, on the connections that are open now.
  void drop_replies();
  /// Closes every connection, and each new one, until `heal`.
  void cut();
  /// From now on, each connection carries this many bytes a second in each direction.
  void throttle(std::size_t bytes_per_second) { bytes_per_second_ = bytes_per_second; }
  void heal() { refusing_ = false; }
  /// Everything that clients have sent.
  [[nodiscard]] std::string sent();

 private:
  struct Pair {
    Pair(Socket from, Socket to) : client(std::move(from)), server(std::move(to)) {}

    Socket client;
    Socket server;
    std::atomic<bool> deaf = false;
    std::jthread upward;
    std::jthread downward;
  };
  void forward(Pair& pair, bool upward);

  const std::uint16_t port_ = free_port();
  const Socket listener_ = Socket::listen(port_);
  std::atomic<bool> refusing_ = false;
  std::atomic<std::size_t> bytes_per_second_ = 0;
  Mutex mutex_;
  std::string sent_ GUARDED_BY(mutex_);
  std::list<Pair> pairs_ GUARDED_BY(mutex_);
  std::jthread acceptor_;
};

}  // namespace busway::rig
