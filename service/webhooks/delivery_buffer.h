#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "service/common/counters.h"
#include "service/config/config_cache.h"
#include "service/webhooks/delivery_outlet.h"
#include "service/webhooks/endpoint_policy.h"
#include "service/webhooks/sender.h"

namespace busway::service {

/// Passes one subscription's deliveries between its delivery worker, which may block on the store,
/// and the sender, which must not. Each delivery is authorized and signed just before it is sent.
/// The queues grow while the endpoint answers quickly.
class DeliveryBuffer final : public DeliveryOutlet,
                             public RequestSource,
                             public std::enable_shared_from_this<DeliveryBuffer> {
 public:
  DeliveryBuffer(const ConfigCache& config, Sender& sender, Counters& counters,
                 EndpointPolicy policy, std::string tenant_id, std::string subscription,
                 std::weak_ptr<Owner> owner)
      : DeliveryOutlet(std::move(owner)),
        RequestSource(tenant_id),
        config_(config),
        sender_(sender),
        counters_(counters),
        tenant_id_(std::move(tenant_id)),
        subscription_(std::move(subscription)),
        policy_(std::move(policy)) {}

  Deadline offer(const Webhook& webhook) override;
  Results take_results() override;
  bool wind_down() override;
  void note_requeued(int count) override;
  void resume() override;

  std::optional<WebhookRequest> next_request(Throttle throttle) override;

 private:
  /// A delivery that is not allowed has its `next_state` and its error set.
  std::optional<PendingDelivery> pop(const Tenant& tenant, const Webhook& webhook,
                                     std::size_t window);
  void record_attempt(PendingDelivery pending, const AttemptResult& outcome);
  /// Returns when to wake the owner.
  Deadline finish(PendingDelivery pending) REQUIRES(outlet_mutex);
  void finish_unsent(PendingDelivery pending);

  const ConfigCache& config_;
  Sender& sender_;
  Counters& counters_;
  const std::string tenant_id_;
  const std::string subscription_;

  /// Whether the endpoint's last attempt took more than a second, or it is failing.
  std::atomic<bool> is_slow_ = true;

  EndpointPolicy policy_ GUARDED_BY(outlet_mutex);
  std::size_t in_flight_ GUARDED_BY(outlet_mutex) = 0;
  std::vector<PendingDelivery> finished_ GUARDED_BY(outlet_mutex);
};

}  // namespace busway::service
