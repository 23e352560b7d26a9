#pragma once

#include <cstdint>
#include <queue>
#include <string>
#include <vector>

#include "service/webhooks/subject_order.h"

namespace busway::service {

/// Orders a subscription's queued delivery records by the time of their next attempt. It keeps 40
/// bytes for each, and the records stay in the store. One thread at a time may use it. Calls that
/// reach the store throw Error.
class DueRetries {
 public:
  DueRetries(TenantStore& store, std::string subscription)
      : store_(store), query_{std::move(subscription)} {}

  /// From now on, a record is due only when it is the first of its subject. Call it before any
  /// poll.
  void keep_order(SubjectOrder& order) { order_ = &order; }
  /// The place has become the first of its subject.
  void promote(SubjectPlace place);
  /// Whether every record that existed at the start has been read.
  [[nodiscard]] bool has_read_all() const { return has_read_all_; }

  /// Makes the next `poll_store` look for new records.
  void expect_new_records() { next_poll_ = {}; }
  /// Reads one page of new records, if a poll is due.
  void poll_store(Deadline now);
  /// Takes the retries that are due, earliest first.
  std::vector<PendingDelivery> take_due(const Tenant& tenant, PageSize size, Millis now);

  [[nodiscard]] Deadline next_poll() const { return next_poll_; }
  /// When the earliest retry is due. Empty if none is queued.
  [[nodiscard]] std::optional<Millis> next_due() const;

 private:
  struct Waiting {
    Millis due;
    std::uint64_t position;
    std::size_t bytes;
    SubjectPlace place;

    auto operator<=>(const Waiting&) const = default;
  };

  TenantStore& store_;
  DeliveryRecordQuery query_;
  Deadline next_poll_;
  std::priority_queue<Waiting, std::deque<Waiting>, std::greater<>> waiting_;
  bool has_read_all_ = false;
  SubjectOrder* order_ = nullptr;
  /// Records whose time has come, and which are not the first of their subjects.
  std::multimap<SubjectPlace, Waiting> behind_others_;
};

}  // namespace busway::service
