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

  DeliveryBuffer(const ConfigCache& config, Counters& counters,
                 std::span<const std::chrono::milliseconds> retry_ladder, std::string tenant_id,
                 std::string subscription, std::weak_ptr<Owner> owner)
      : RequestSource(tenant_id),
        config_(config),
        counters_(counters),
        retry_ladder_(retry_ladder),
        tenant_id_(std::move(tenant_id)),
        subscription_(std::move(subscription)),
        owner_(std::move(owner)) {}

  /// How much may be added now. The capacity grows while the endpoint answers quickly. Nothing may
  /// be added while the queue is more than half full.
  PageSize space(QueueKind kind);
  /// If `more` is set, the owner is woken when the queue runs low.
  void add(QueueKind kind, std::vector<PendingDelivery> pending_deliveries, bool more);
  /// Takes back the first attempts that are before the Seq.
  std::vector<PendingDelivery> take_back_before(std::uint64_t seq);
  std::vector<PendingDelivery> take_finished();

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
  std::optional<PendingDelivery> pop(std::size_t window);
  void record_attempt(PendingDelivery pending, const AttemptResult& outcome);
  void retry_on_new_connection(PendingDelivery pending);
  void finish(PendingDelivery pending, std::optional<DeliveryState> next_state,
              const std::string& error);

  const ConfigCache& config_;
  Counters& counters_;
  const std::span<const std::chrono::milliseconds> retry_ladder_;
  const std::string tenant_id_;
  const std::string subscription_;
  const std::weak_ptr<Owner> owner_;

  /// Whether the endpoint's last attempt took more than a second.
  std::atomic<bool> is_slow_ = true;

  mutable Mutex mutex_;
  std::array<Queue, 2> queues_ GUARDED_BY(mutex_);
  std::size_t turn_ GUARDED_BY(mutex_) = 0;
  std::size_t in_flight_ GUARDED_BY(mutex_) = 0;
  std::vector<PendingDelivery> finished_ GUARDED_BY(mutex_);
};

}  // namespace busway::service
