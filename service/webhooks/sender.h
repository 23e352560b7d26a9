#pragma once

#include <array>
#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <busway/service.h>

#include "base/mutex.h"
#include "service/webhooks/address_guard.h"

namespace busway::service {

struct AttemptResult {
  /// The HTTP status, or 0 if there was no response.
  int status = 0;
  /// Why the attempt failed.
  std::string error{};
  /// The address guard refused every address.
  bool blocked = false;
  /// A connection that was kept from an earlier attempt closed before any byte of an answer. The
  /// receiver may just have closed it for being idle.
  bool reused_connection_closed = false;
  std::chrono::milliseconds retry_after{};
  std::chrono::microseconds took{};
  /// The first KiB of the response's body, if the attempt failed.
  std::string reply{};

  [[nodiscard]] bool succeeded() const { return status >= 200 && status < 300; }
};

struct WebhookRequest {
  std::string url;
  /// Each is "name: value".
  std::vector<std::string> headers{};
  std::string body{};
  bool needs_new_connection = false;
  /// Called on one of the sender's threads, unless the sender is stopped first.
  std::function<void(const AttemptResult&)> done{};
};

/// Which sources may have only one request in flight, because their tenant has so many.
enum class Throttle : std::uint8_t { none, slow_sources, all };

/// Makes each request at the moment when it can be sent.
class RequestSource {
 public:
  explicit RequestSource(std::string tenant_id) : tenant_(std::move(tenant_id)) {}
  virtual ~RequestSource() = default;
  /// Called on the sender's threads: after an offer until it returns nothing, and after each of its
  /// requests is done. While its tenant is past its share, the call comes later. It must not block
  /// or throw.
  virtual std::optional<WebhookRequest> next_request(Throttle throttle) = 0;

 private:
  friend class SenderShares;

  /// How long its last attempt took.
  enum class Pace : std::uint8_t { quick, untried, slow };

  const std::string tenant_;
  // The mutex of SenderShares guards these.
  Pace pace_ = Pace::untried;
  bool is_waiting_ = false;
  bool has_turn_ = false;
};

/// Sends all of a node's webhooks, and reuses connections. It uses one thread, a second when
/// the first falls behind, and a third for slow endpoints. Tenants get equal shares. It follows no
/// redirect, and connects only to addresses that the guard allows. Thread-safe.
class Sender {
 public:
  static constexpr std::chrono::seconds attempt_timeout{10};

  /// Throws Error on a CA file that it cannot use.
  Sender(const ServiceOptions& options, const AddressGuard& guard);
  Sender(const Sender&) = delete;
  Sender& operator=(const Sender&) = delete;
  ~Sender();

  /// Tells the sender that the source may have requests.
  void offer(std::shared_ptr<RequestSource> source);
  /// Sends one request, and waits for the result. Throws Error after `stop`, and if too many
  /// callers are waiting already.
  AttemptResult send_one(WebhookRequest request, const std::string& tenant);
  /// Abandons the attempts under way, and drops every source.
  void stop();

 private:
  struct SharedState;
  class Loop;
  std::unique_ptr<SharedState> shared_;
  std::array<std::unique_ptr<Loop>, 3> loops_;
  Mutex mutex_;
  /// The tenant of each `send_one` under way.
  std::multiset<std::string> waiting_ GUARDED_BY(mutex_);
};

}  // namespace busway::service
