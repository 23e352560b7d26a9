#include "tests/support/sockets.h"

#include <fmt/format.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <random>
#include <utility>

#include "base/thread.h"

namespace busway::rig {
namespace {

sockaddr_in loopback(std::uint16_t port) {
  return {.sin_family = AF_INET,
          .sin_port = htons(port),
          .sin_addr = {htonl(INADDR_LOOPBACK)},
          .sin_zero = {}};
}

int tcp_socket() {
  const int descriptor = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const int on = 1;
  setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  return descriptor;
}

// The claim is a name in the abstract socket space, which the kernel frees when the process ends.
bool claim(std::uint16_t port) {
  sockaddr_un name{.sun_family = AF_UNIX, .sun_path = {}};
  fmt::format_to(&name.sun_path[1], "busway-port-{}", port);
  const int descriptor = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (bind(descriptor, reinterpret_cast<const sockaddr*>(&name), sizeof name) == 0) return true;
  close(descriptor);
  return false;
}

}  // namespace

std::uint16_t free_port() {
  std::random_device random;
  while (true) {
    // Below the range that outgoing connections draw from.
    const auto port = static_cast<std::uint16_t>(20'000 + random() % 12'000);
    if (claim(port) && Socket::listen(port).is_open()) return port;
  }
}

Socket Socket::listen(std::uint16_t port) {
  Socket socket(tcp_socket());
  const sockaddr_in address = loopback(port);
  const bool listens =
      bind(socket.descriptor_, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
      ::listen(socket.descriptor_, SOMAXCONN) == 0;
  return listens ? std::move(socket) : Socket(-1);
}

Socket Socket::connect(std::uint16_t port) {
  Socket socket(tcp_socket());
  const sockaddr_in address = loopback(port);
  const bool connected = ::connect(socket.descriptor_, reinterpret_cast<const sockaddr*>(&address),
                                   sizeof address) == 0;
  return connected ? std::move(socket) : Socket(-1);
}

Socket::Socket(Socket&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}

Socket::~Socket() {
  if (is_open()) close(descriptor_);
}

Socket Socket::accept() const {
  return Socket(accept4(descriptor_, nullptr, nullptr, SOCK_CLOEXEC));
}

std::string Socket::read() const {
  thread_local std::array<char, 65'536> bytes;
  return {bytes.data(), static_cast<std::size_t>(std::max<ssize_t>(
                            recv(descriptor_, bytes.data(), bytes.size(), 0), 0))};
}

bool Socket::write(std::string_view bytes) const {
  return send(descriptor_, bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
}

void Socket::shut() const { shutdown(descriptor_, SHUT_RDWR); }

Proxy::Proxy(std::uint16_t target)
    : acceptor_(start_thread("busway-proxy", [this, target] {
        while (true) {
          Socket client = listener_.accept();
          if (!client.is_open()) return;
          const MutexLock lock(mutex_);
          if (refusing_) continue;
          Pair& pair = pairs_.emplace_back(std::move(client), Socket::connect(target));
          pair.upward = start_thread("busway-proxy", [this, &pair] { forward(pair, true); });
          pair.downward = start_thread("busway-proxy", [this, &pair] { forward(pair, false); });
        }
      })) {}

Proxy::~Proxy() {
  cut();
  listener_.shut();
}

void Proxy::forward(Pair& pair, bool upward) {
  while (true) {
    const std::string bytes = (upward ? pair.client : pair.server).read();
    if (upward) {
      const MutexLock lock(mutex_);
      sent_ += bytes;
    }
    if (bytes.empty()) break;
    if (const std::size_t rate = bytes_per_second_; rate > 0) {
      std::this_thread::sleep_for(std::chrono::microseconds(bytes.size() * 1'000'000 / rate));
    }
    if ((upward || !pair.deaf) && !(upward ? pair.server : pair.client).write(bytes)) break;
  }
  pair.client.shut();
  pair.server.shut();
}

void Proxy::drop_replies() {
  const MutexLock lock(mutex_);
  for (Pair& pair : pairs_) pair.deaf = true;
}

void Proxy::cut() {
  const MutexLock lock(mutex_);
  refusing_ = true;
  for (const Pair& pair : pairs_) {
    pair.client.shut();
    pair.server.shut();
  }
}

std::string Proxy::sent() {
  const MutexLock lock(mutex_);
  return sent_;
}

}  // namespace busway::rig
