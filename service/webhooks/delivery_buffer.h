#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "service/common/counters.h"
#include "service/config/config_cache.h"
#include "service/webhooks/delivery_record.h"
#include "service/webhooks/endpoint_policy.h"
#include "service/webhooks/sender.h"

namespace busway::service {

/// Passes one subscription's deliveries between its delivery worker, which may block on the store,
/// and the sender, which must not. Each delivery is authorized and signed just before it is sent.
/// Thread-safe.
class DeliveryBuffer final : public RequestSource,
                             public std::enable_shared_from_this<DeliveryBuffer> {
 public:
  class Owner {
   public:
    virtual ~Owner() = default;
    /// Whether attempts may begin.
    [[nodiscard]] virtual bool may_send() const = 0;
    /// Asks for a step by that time, to collect results or to refill the buffer.
    virtual void wake_by(Deadline time) = 0;
  };

  /// First attempts and retries take turns.
  enum class QueueKind : std::uint8_t { first_attempts, retries };

  /// The deliveries that have finished, and the state of the endpoint just after the last of them.
  struct Results {
    std::vector<PendingDelivery> finished;
    stored::EndpointHealth health;
    /// When the last attempt of an outage failed, or 0.
    Millis last_failure;
    bool is_gone;
  };

  DeliveryBuffer(const ConfigCache& config, Counters& counters, EndpointPolicy policy,
                 std::string tenant_id, std::string subscription, std::weak_ptr<Owner> owner)
      : RequestSource(tenant_id),
        config_(config),
        counters_(counters),
        tenant_id_(std::move(tenant_id)),
        subscription_(std::move(subscription)),
        owner_(std::move(owner)),
        policy_(std::move(policy)) {}

  /// How much may be added now. The capacity grows while the endpoint answers quickly. Nothing may
  /// be added while the queue is more than half full.
  PageSize space(QueueKind kind);
  /// If `more` is set, the owner is woken when the queue runs low.
  void add(QueueKind kind, std::vector<PendingDelivery> pending_deliveries, bool more);
  Results take_results();
  /// See OutageDetector::note_requeued and EndpointPolicy::resume.
  void note_requeued(int count);
  void resume();

  [[nodiscard]] std::size_t in_flight() const;
  [[nodiscard]] bool has_waiting() const;

  std::optional<WebhookRequest> next_request(Throttle throttle) override;

 private:
  static constexpr std::size_t min_capacity = 32;

  struct Queue {
    std::deque<PendingDelivery> pending_deliveries;
    std::size_t bytes = 0;
    std::size_t capacity = min_capacity;
    bool wake_when_low = false;

    [[nodiscard]] bool is_low() const;
  };

  Queue& queue_of(QueueKind kind) REQUIRES(mutex_) {
    return queues_.at(static_cast<std::size_t>(kind));
  }
  /// A delivery that is not allowed has its `next_state` and its error set.
  std::optional<PendingDelivery> pop(const Tenant& tenant, const Webhook& webhook,
                                     std::size_t window);
  void record_attempt(PendingDelivery pending, const AttemptResult& outcome);
  /// Returns when to wake the owner.
  Deadline finish(PendingDelivery pending) REQUIRES(mutex_);
  void finish_unsent(PendingDelivery pending);
  void wake_owner_by(Deadline time) const;

  const ConfigCache& config_;
  Counters& counters_;
  const std::string tenant_id_;
  const std::string subscription_;
  const std::weak_ptr<Owner> owner_;

  /// Whether the endpoint's last attempt took more than a second, or it is failing.
  std::atomic<bool> is_slow_ = true;

  mutable Mutex mutex_;
  EndpointPolicy policy_ GUARDED_BY(mutex_);
  std::array<Queue, 2> queues_ GUARDED_BY(mutex_);
  std::size_t turn_ GUARDED_BY(mutex_) = 0;
  std::size_t in_flight_ GUARDED_BY(mutex_) = 0;
  std::vector<PendingDelivery> finished_ GUARDED_BY(mutex_);
};

}  // namespace busway::service
