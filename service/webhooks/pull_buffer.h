#pragma once

#include <functional>
#include <list>
#include <unordered_map>

#include <busway/service.h>

#include "service/common/counters.h"
#include "service/config/config_cache.h"
#include "service/webhooks/delivery_outlet.h"
#include "service/webhooks/pacer.h"
#include "service/webhooks/pull_messages.pb.h"

namespace busway::service {

/// Leases one pull subscription's deliveries to the consumers that ask for them. Leases are only in
/// memory, so the next node to run the subscription gives their events out again.
class PullBuffer final : public DeliveryOutlet {
 public:
  using Answer = std::function<void(pull::Reply)>;
  /// The bytes of the events that one tenant's pull subscriptions have in this node's memory.
  struct TenantMemory {
    std::atomic<std::size_t> leased = 0;
    std::atomic<std::size_t> read_ahead = 0;
  };

  /// What the pull subscriptions of a node share.
  struct Context {
    const ConfigCache& config;
    Counters& counters;
    const ServiceOptions& options;
    const std::string& node;
  };

  PullBuffer(const Context& context, std::string tenant_id, std::string subscription,
             std::shared_ptr<TenantMemory> tenant_memory, std::weak_ptr<Owner> owner);
  ~PullBuffer() override;

  /// Whether the text has the form of a lease.
  static bool is_lease(std::string_view text);
  /// The node that gave out the lease.
  static std::string node_of(std::string_view lease);

  /// Calls `answer` once, from any thread: when there are events, or when the wait is over.
  void pull(const pull::Request& request, Answer answer);
  pull::Reply settle(const pull::Settlement& settlement);

  Deadline offer(const Webhook& webhook) override;
  Results take_results() override;
  bool wind_down() override;
  bool note_memory(std::size_t held_bytes) override;

 private:
  struct Waiter {
    pull::Request request;
    Answer answer;
    Deadline until;
  };
  struct Lease {
    PendingDelivery pending;
    Clock::time_point began;
    Deadline expires;
  };
  /// What a consumer is told of a new lease.
  struct Grant {
    std::uint64_t number;
    EntryPtr entry;
    std::uint32_t replay;
    std::uint32_t attempt;
  };
  using Leases = std::unordered_map<std::uint64_t, Lease>;

  /// Answers the waiters that can be answered. Returns when to call it again.
  Deadline serve();
  std::vector<Grant> grant(const Tenant& tenant, const Webhook& webhook,
                           const pull::Request& request) REQUIRES(outlet_mutex);
  [[nodiscard]] bool may_lease_more(const Webhook& webhook) const REQUIRES(outlet_mutex);
  pull::Reply describe(const Webhook& webhook, std::span<const Grant> grants);
  void note_failure(PendingDelivery& pending, const pull::Settlement::Item& outcome) const;
  void expire_leases() REQUIRES(outlet_mutex);
  PendingDelivery end_lease(Leases::iterator lease) REQUIRES(outlet_mutex);
  /// Ends the lease with the outcome of an attempt.
  void finish(Leases::iterator lease, const pull::Settlement::Item& outcome) REQUIRES(outlet_mutex);

  const Context context_;
  const std::string tenant_id_;
  const std::string subscription_;
  const std::shared_ptr<TenantMemory> tenant_memory_;
  /// A lease is this and a number. It differs for each buffer, so no lease outlives its buffer.
  const std::string lease_prefix_;

  std::list<Waiter> waiters_ GUARDED_BY(outlet_mutex);
  Leases leases_ GUARDED_BY(outlet_mutex);
  std::uint64_t last_lease_ GUARDED_BY(outlet_mutex) = 0;
  std::size_t leased_bytes_ GUARDED_BY(outlet_mutex) = 0;
  std::size_t read_ahead_bytes_ GUARDED_BY(outlet_mutex) = 0;
  /// No lease expires earlier.
  Deadline first_expiry_ GUARDED_BY(outlet_mutex) = no_deadline;
  std::vector<PendingDelivery> finished_ GUARDED_BY(outlet_mutex);
  Pacer pacer_ GUARDED_BY(outlet_mutex);
  Deadline last_pull_ GUARDED_BY(outlet_mutex);
  std::optional<Deadline> ends_at_ GUARDED_BY(outlet_mutex);
};

}  // namespace busway::service
