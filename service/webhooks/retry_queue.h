#pragma once

#include <cstdint>
#include <queue>
#include <string>
#include <vector>

#include "service/webhooks/delivery_buffer.h"

namespace busway::service {

/// When each of a subscription's queued letters is due. It holds 24 bytes of each, and the letters
/// stay in the store. One thread at a time may use it. Calls that reach the store throw Error.
class RetryQueue {
 public:
  RetryQueue(TenantStore& store, std::string subscription)
      : store_(store), query_{std::move(subscription)} {}

  /// Says that the store has letters which it may not know.
  void suspect_more() { next_look_ = {}; }
  /// Learns of a page of those, when it is time to.
  void look();
  /// Those that are due, soonest first.
  std::vector<PendingDelivery> take_due(PageSize size);

  [[nodiscard]] Deadline next_look() const { return next_look_; }
  [[nodiscard]] Deadline next_due() const;

 private:
  struct Waiting {
    Millis due;
    std::uint64_t position;
    std::size_t bytes;

    auto operator<=>(const Waiting&) const = default;
  };

  TenantStore& store_;
  DeliveryRecordQuery query_;
  Deadline next_look_;
  std::priority_queue<Waiting, std::deque<Waiting>, std::greater<>> waiting_;
};

}  // namespace busway::service
