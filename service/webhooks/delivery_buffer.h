#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "service/core.h"
#include "service/webhooks/sender.h"

namespace busway::service {

/// A delivery in memory.
struct PendingDelivery {
  EntryPtr entry;
  stored::Delivery state{};
  /// The position of its letter. 0 when it comes straight from the log.
  std::uint64_t letter = 0;
  /// Where it goes now that it is finished. Empty when it was delivered.
  std::optional<DeliveryState> next_state{};
  bool needs_new_connection = false;
};

/// Where a subscription's deliveries pass between its courier, which may block on the store, and
/// the sender, which may not. Each is judged and signed only as it leaves. Thread-safe.
class DeliveryBuffer final : public PostSource,
                             public std::enable_shared_from_this<DeliveryBuffer> {
 public:
  class Keeper {
   public:
    virtual ~Keeper() = default;
    /// Whether attempts may begin.
    [[nodiscard]] virtual bool may_send() const = 0;
    /// There is something to collect or to refill, at the latest by then.
    virtual void attend_by(Deadline time) = 0;
  };

  /// First attempts and retries take turns.
  enum class Side : std::uint8_t { fresh, again };

  DeliveryBuffer(Core& core, std::string tenant_id, std::string subscription,
                 std::weak_ptr<Keeper> keeper)
      : core_(core),
        tenant_id_(std::move(tenant_id)),
        subscription_(std::move(subscription)),
        keeper_(std::move(keeper)) {}

  /// How much to add. It grows with the pace of the endpoint, and is nothing while there is enough.
  PageSize room(Side side);
  /// `more` says that the keeper wants to hear when it runs low.
  void add(Side side, std::vector<PendingDelivery> pending_deliveries, bool more);
  /// Takes back the first attempts that are before the Seq.
  std::vector<PendingDelivery> take_back_before(std::uint64_t seq);
  std::vector<PendingDelivery> take_finished();

  [[nodiscard]] std::size_t in_flight() const;
  [[nodiscard]] bool has_waiting() const;

  std::optional<Post> next_post(Restraint restraint) override;

 private:
  static constexpr std::size_t least_capacity = 32;

  struct Line {
    std::deque<PendingDelivery> pending_deliveries;
    std::size_t bytes = 0;
    std::size_t capacity = least_capacity;
    bool tell_when_low = false;

    [[nodiscard]] bool is_low() const;
  };

  Line& line(Side side) { return lines_.at(static_cast<std::size_t>(side)); }
  std::optional<PendingDelivery> pop(std::size_t window);
  void conclude(PendingDelivery pending, const Outcome& outcome);
  void retry_on_new_connection(PendingDelivery pending);
  void finish(PendingDelivery pending, std::optional<DeliveryState> shelf,
              const std::string& error);

  Core& core_;
  const std::string tenant_id_;
  const std::string subscription_;
  const std::weak_ptr<Keeper> keeper_;

  /// By its last attempt.
  std::atomic<bool> is_slow_ = true;

  mutable std::mutex mutex_;
  std::array<Line, 2> lines_;
  std::size_t turn_ = 0;
  std::size_t in_flight_ = 0;
  std::vector<PendingDelivery> finished_;
};

}  // namespace busway::service
