#pragma once

#include <array>
#include <deque>
#include <vector>

#include "base/clock.h"
#include "base/mutex.h"
#include "service/config/config_snapshot.h"
#include "service/webhooks/delivery_record.h"

namespace busway::service {

/// Where a subscription's delivery worker puts deliveries, and collects their results. They go on
/// to an endpoint, or to consumers that pull them. Thread-safe.
class DeliveryOutlet {
 public:
  class Owner {
   public:
    virtual ~Owner() = default;
    /// Whether attempts may begin.
    [[nodiscard]] virtual bool may_send() const = 0;
    /// Asks for a step by that time, to collect results or to refill the queues.
    virtual void wake_by(Deadline time) = 0;
  };

  /// First attempts and retries take turns.
  enum class QueueKind : std::uint8_t { first_attempts, retries };

  /// The deliveries that have finished, and the state of the endpoint just after the last of them.
  struct Results {
    std::vector<PendingDelivery> finished;
    stored::EndpointHealth health{};
    /// When the last attempt of an outage failed, or 0.
    Millis last_failure = 0;
    bool is_gone = false;
  };

  explicit DeliveryOutlet(std::weak_ptr<Owner> owner) : owner_(std::move(owner)) {}
  DeliveryOutlet(const DeliveryOutlet&) = delete;
  DeliveryOutlet& operator=(const DeliveryOutlet&) = delete;
  virtual ~DeliveryOutlet() = default;

  /// How much may be added now. Nothing may be added while the queue is more than half full.
  PageSize space(QueueKind kind);
  /// If `more` is set, the owner is woken when the queue runs low.
  void add(QueueKind kind, std::vector<PendingDelivery> pending_deliveries, bool more);

  /// Lets the queued deliveries go out. Returns when to call it again.
  virtual Deadline offer(const Webhook& webhook) = 0;
  virtual Results take_results() = 0;
  /// The owner is ending. Returns true once no result is worth waiting for.
  virtual bool wind_down() = 0;
  /// Counts the queues, and the bytes that the owner holds back, in the tenant's budget if there
  /// is one. Returns false while the budget is used up, and the queues then stay small.
  virtual bool note_memory(std::size_t /*held_bytes*/) { return true; }
  /// See OutageDetector::note_requeued and EndpointPolicy::resume.
  virtual void note_requeued(int /*count*/) {}
  virtual void resume() {}

 protected:
  static constexpr std::size_t min_capacity = 32;

  struct Queue {
    std::deque<PendingDelivery> pending_deliveries;
    std::size_t bytes = 0;
    std::size_t capacity = min_capacity;
    bool wake_when_low = false;

    [[nodiscard]] bool is_low() const;
    void put_back(PendingDelivery pending);
    /// Whether the owner should be woken now to refill it.
    bool take_wish_for_more() { return is_low() && std::exchange(wake_when_low, false); }
  };

  Queue& queue_of(QueueKind kind) REQUIRES(outlet_mutex) {
    return queues.at(static_cast<std::size_t>(kind));
  }
  /// The queue whose turn it is. It is empty only if both are.
  Queue& next_queue() REQUIRES(outlet_mutex);
  /// Takes the first delivery of `next_queue`. If the subscription may not receive it, its
  /// `next_state` and its error are set.
  PendingDelivery pop_and_authorize(const Tenant& tenant, const Webhook& webhook)
      REQUIRES(outlet_mutex);

  /// Null once it has gone.
  [[nodiscard]] std::shared_ptr<Owner> living_owner() const { return owner_.lock(); }
  void wake_owner_by(Deadline time) const {
    if (const auto owner = time == no_deadline ? nullptr : living_owner()) owner->wake_by(time);
  }

  mutable Mutex outlet_mutex;
  std::array<Queue, 2> queues GUARDED_BY(outlet_mutex);

 private:
  const std::weak_ptr<Owner> owner_;
  std::size_t turn_ GUARDED_BY(outlet_mutex) = 0;
};

}  // namespace busway::service
