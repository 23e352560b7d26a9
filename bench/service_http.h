#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <thread>
#include <unordered_set>
#include <vector>

#include "tests/support/sockets.h"

// A minimal HTTP client and server on loopback, which take little CPU from the measured service.
namespace busway::bench {

/// A whole request. Each of `headers` ends in CRLF.
std::string post_request(std::string_view path, std::string_view headers, std::string_view body);

/// Sends each request, one at a time on each connection. Throws unless every answer is 200, and
/// returns how many events they say were stored.
std::int64_t post_all(std::uint16_t port, const std::vector<std::string>& requests,
                      int connections);

/// Answers 200 to everything, and counts the distinct values of X-Olivares-Delivery.
class CountingReceiver {
 public:
  CountingReceiver();
  CountingReceiver(const CountingReceiver&) = delete;
  CountingReceiver& operator=(const CountingReceiver&) = delete;

  [[nodiscard]] std::string url() const { return "http://127.0.0.1:" + std::to_string(port); }
  [[nodiscard]] std::int64_t count() const { return count_; }
  /// Throws if the deliveries do not arrive in time.
  void await(std::int64_t deliveries) const;

  const std::uint16_t port = rig::free_port();

 private:
  void serve(const std::stop_token& stop);

  const rig::Socket listener_ = rig::Socket::listen(port);
  std::unordered_set<std::size_t> seen_;
  std::atomic<std::int64_t> count_ = 0;
  std::jthread thread_;
};

}  // namespace busway::bench
