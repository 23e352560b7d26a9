#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <thread>

#include "bindings/nats/namespace/namespace_client.h"

namespace busway::nats {

/// Competes, on a thread of its own, to be the one working member of an exclusive name. No clocks
/// are compared: a standby takes over when the record has stayed the same for long enough.
class Lease {
 public:
  Lease(NamespaceClient& client, const std::string& consumer, std::chrono::milliseconds ack_wait);
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  /// Releases it, so that a standby takes over at once.
  ~Lease();

  [[nodiscard]] bool held() const { return Clock::now() < held_until_.load(); }
  [[nodiscard]] const std::atomic<Clock::time_point>& held_until() const { return held_until_; }

 private:
  void compete(const std::stop_token& stop);
  void step(const jetstream::Api& api);

  NamespaceClient& client_;
  const std::string subject_;
  const std::string holder_;
  const std::chrono::milliseconds ack_wait_;
  std::atomic<Clock::time_point> held_until_{};
  std::uint64_t seen_revision_ = 0;
  Clock::time_point seen_since_;
  std::jthread thread_;
};

}  // namespace busway::nats
