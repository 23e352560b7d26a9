#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "service/core.h"
#include "service/webhooks/post.h"

// Work on deliveries that have left the log's order. Any node may do it. Every call throws Error.
namespace busway::service {

/// Fills in the fields that say which event it is of.
void describe_event(stored::Delivery& delivery, const Entry& entry);
DeliveryRecord make_letter(DeliveryState shelf, stored::Delivery delivery, const Entry& entry);

/// Changes a subscription's record. Throws `not_found` when there is none.
void change_subscription(Core& core, const Tenant& tenant, const std::string& id,
                         const std::function<void(Webhook&)>& change);

/// The oldest letters on one of a subscription's shelves.
struct DeliveryRecordSelection {
  std::string subscription;
  DeliveryState state = DeliveryState::dead;
  std::uint64_t limit = UINT64_MAX;
  /// The highest position that is included.
  std::uint64_t through = UINT64_MAX;
};

/// Returns a choice that leaves out every letter stored from now on. Its `limit` is how many
/// letters it has.
DeliveryRecordSelection pin_to_present(Core& core, const Tenant& tenant,
                                       DeliveryRecordSelection choice);

/// Queues the letters with fresh ladders, and returns how many.
std::uint64_t redrive(Core& core, const Tenant& tenant, const DeliveryRecordSelection& choice);
/// The same for one delivery, whatever has become of it, as long as its event is kept.
stored::Delivery redeliver(Core& core, const Tenant& tenant, const Webhook& webhook,
                           const DeliveryId& id);

/// Discards the letters, and returns how many.
std::uint64_t purge(Core& core, const Tenant& tenant, const DeliveryRecordSelection& choice);
/// Discards a delivery's letters from the shelves of those given up, and returns how many.
std::uint64_t purge_one(Core& core, const Tenant& tenant, const DeliveryId& id);

/// Removes the letters and the progress of a subscription that is deleted.
void erase_remains(Core& core, const Tenant& tenant, const std::string& subscription);

}  // namespace busway::service
