#pragma once

#include <exception>
#include <functional>
#include <future>
#include <string_view>
#include <vector>

#include <busway/receipt.h>

#include "service/common/counters.h"
#include "service/log/bus_backpressure.h"
#include "service/log/tenant_logs.h"

namespace busway::service {

/// Whether the channel is durable, either in the catalog or by the tenant's own schema.
bool is_durable_for(const Tenant& tenant, std::string_view type);

using Receipts = std::vector<Receipt>;

/// Checks events and appends them to their tenant's log. Every event enters a log through here,
/// whether it comes over HTTP, from Service::ingest or from the bus. Thread-safe.
class EventIntake {
 public:
  EventIntake(TenantLogs& logs, const BusBackpressure& backpressure, Counters& counters)
      : logs_(logs), backpressure_(backpressure), counters_(counters) {}

  /// Checks the event against the tenant's schemas, and flags it as durable if its channel is. On
  /// other channels, the entry's ID is the event's unique_id(). Throws Error, with the code `full`
  /// if the event would be owed to a subscription that has used its share of the overflow.
  NewEntry make_entry(const Tenant& tenant, const Event& event, unsigned flags, Millis now);

  /// Appends without blocking. `done` gets either a failure or a receipt for each entry.
  void submit(const Tenant& tenant, std::vector<NewEntry> entries,
              std::function<void(const std::exception_ptr&, Receipts)> done);
  std::future<Receipts> submit(const Tenant& tenant, std::vector<NewEntry> entries);

 private:
  TenantLogs& logs_;
  const BusBackpressure& backpressure_;
  Counters& counters_;
};

}  // namespace busway::service
