#pragma once

#include <cstdint>
#include <queue>
#include <string>
#include <vector>

#include "service/webhooks/delivery_record.h"

namespace busway::service {

/// Orders a subscription's queued delivery records by the time of their next attempt. It keeps 24
/// bytes for each, and the records stay in the store. One thread at a time may use it. Calls that
/// reach the store throw Error.
class DueRetries {
 public:
  DueRetries(TenantStore& store, std::string subscription)
      : store_(store), query_{std::move(subscription)} {}

  /// Makes the next `poll_store` look for new records.
  void expect_new_records() { next_poll_ = {}; }
  /// Reads one page of new records, if a poll is due.
  void poll_store(Deadline now);
  /// Takes the retries that are due, earliest first.
  std::vector<PendingDelivery> take_due(PageSize size, Millis now);

  [[nodiscard]] Deadline next_poll() const { return next_poll_; }
  /// When the earliest retry is due. Empty if none is queued.
  [[nodiscard]] std::optional<Millis> next_due() const;

 private:
  struct Waiting {
    Millis due;
    std::uint64_t position;
    std::size_t bytes;

    auto operator<=>(const Waiting&) const = default;
  };

  TenantStore& store_;
  DeliveryRecordQuery query_;
  Deadline next_poll_;
  std::priority_queue<Waiting, std::deque<Waiting>, std::greater<>> waiting_;
};

}  // namespace busway::service
