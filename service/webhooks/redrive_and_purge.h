#pragma once

#include <cstdint>
#include <string>

#include "service/config/config_cache.h"
#include "service/log/event_log.h"
#include "service/webhooks/signed_request.h"

// What operators do to delivery records. Any node may do it. Every call throws Error.
namespace busway::service {

/// Selects a subscription's oldest delivery records in one state.
struct DeliveryRecordSelection {
  std::string subscription;
  DeliveryState state = DeliveryState::dead;
  std::uint64_t limit = UINT64_MAX;
  /// The highest position that is included.
  std::uint64_t through = UINT64_MAX;
};

/// Returns a selection that leaves out every record stored from now on. Its `limit` is the number
/// of records that it selects.
DeliveryRecordSelection pin_to_present(EventLog& event_log, DeliveryRecordSelection selection);

/// Queues the deliveries again, at the start of the retry ladder. Returns how many.
std::uint64_t redrive(ConfigCache& config, EventLog& event_log, const Tenant& tenant,
                      const DeliveryRecordSelection& selection);
/// Queues one delivery again, whatever its state. A successful one must still have its event in the
/// log.
stored::Delivery redeliver(ConfigCache& config, EventLog& event_log, const Tenant& tenant,
                           const Webhook& webhook, const DeliveryId& id);

/// Queues a delivery again if it is a dead letter, because its failure was part of an outage.
void requeue_dead_letter(EventLog& event_log, const DeliveryId& id);

/// Discards the records, and returns how many.
std::uint64_t purge(EventLog& event_log, const DeliveryRecordSelection& selection);
/// Discards a delivery's dead and denied records, and returns how many.
std::uint64_t purge_one(EventLog& event_log, const DeliveryId& id);

/// Removes the delivery records, the gaps and the progress of a deleted subscription.
void erase_subscription_data(EventLog& event_log, KeyValueStore& progress_store,
                             const Tenant& tenant, const std::string& subscription);

}  // namespace busway::service
