#pragma once

#include <cstdint>
#include <optional>

#include "service/config/config_snapshot.h"
#include "service/store/codec.h"
#include "service/store/store.h"

namespace busway::service {

/// A delivery while it is in memory: waiting to be sent, in flight, or just finished.
struct PendingDelivery {
  EntryPtr entry;
  stored::Delivery delivery{};
  /// The position of its delivery record, or 0 if it was read straight from the log.
  std::uint64_t record_position = 0;
  /// The state in which to store it now that it is finished. Empty if it was delivered.
  std::optional<DeliveryState> next_state{};
  bool needs_new_connection = false;
  /// Whether there is space to store it in `next_state`.
  bool gets_record = false;
  /// The entry with its Protocol Buffers payload as JSON. Null if it is delivered as it is.
  EntryPtr converted{};
  /// The attempts that are not in the history yet.
  std::vector<stored::Attempt> unrecorded{};

  /// Adds to `unrecorded` the attempt whose outcome `delivery` and `next_state` now have.
  stored::Attempt& note_attempt(std::chrono::microseconds duration);
  /// Sets `converted`. This can be slow, so it belongs in a step of the delivery worker, whose
  /// threads the tenants share fairly.
  void convert_payload(const Tenant& tenant);
  [[nodiscard]] const EntryPtr& entry_to_deliver() const { return converted ? converted : entry; }
  [[nodiscard]] std::size_t bytes_in_memory() const {
    return entry->bytes().size() + (converted ? converted->bytes().size() : 0);
  }
};

/// Copies the event's Seq, ID and type into the delivery.
void describe_event(stored::Delivery& delivery, const Entry& entry);
/// A record has a copy of its event, so that it outlives the event's entry in the log.
DeliveryRecord make_delivery_record(DeliveryState state, stored::Delivery delivery,
                                    const Entry& entry);

}  // namespace busway::service
