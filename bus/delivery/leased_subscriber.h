#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <busway/handler.h>
#include <busway/options.h>
#include <busway/subscription.h>

namespace busway {

/// An event that is this subscriber's until its lease ends.
struct LeasedEvent {
  Event event;
  std::string lease;
  int attempt = 1;
};

struct LeaseOutcome {
  enum class Action : std::uint8_t { ack, retry, reject, extend, release };

  std::string lease;
  Action action;
  std::string error{};
  /// For a retry.
  std::chrono::milliseconds delay{};
};

/// Something other than a bus that leases events, and keeps their order, retries and dead letters.
/// One thread at a time uses it. Every call throws Error.
class LeaseSource {
 public:
  /// How long a lease lasts after it was taken or extended.
  static constexpr std::chrono::seconds lease_time{15};

  LeaseSource() = default;
  LeaseSource(const LeaseSource&) = delete;
  LeaseSource& operator=(const LeaseSource&) = delete;
  virtual ~LeaseSource() = default;

  /// Called once, with the channels that the handlers take.
  virtual void prepare(const std::vector<std::string>& channels) = 0;
  virtual std::vector<LeasedEvent> take(std::size_t max_events, std::chrono::milliseconds wait) = 0;
  virtual void settle(std::span<const LeaseOutcome> outcomes) = 0;
};

/// Runs handlers on the source's events, as Bus::subscribe does on a bus's. Throws Error.
Subscription subscribe_to_leases(std::unique_ptr<LeaseSource> source, SubscribeOptions options,
                                 std::vector<Handler> handlers, Logger logger);

}  // namespace busway
