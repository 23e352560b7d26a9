#pragma once

#include <string>
#include <vector>

#include "cli/common/bus_or_service.h"
#include "client/resources.h"

namespace busway::cli {

/// What `status` shows of a bus or a service.
struct StatusReport {
  /// The output of --json. A bus and a service each have their own JSON form.
  std::string json{};
  /// Empty unless the target is a service.
  std::vector<client::TenantStatus> tenants{};
  /// How many subscriptions the key may not see.
  std::size_t withheld_subscriptions = 0;
  client::BusStatus bus{};
  /// How long the bus keeps handled events, in words. Empty if the target is a service.
  std::string history{};
  bool is_compressed = false;
  std::string encryption_key_id{};
};

StatusReport read_status(const Target& target);

/// How many scheduled events wait on the bus.
std::uint64_t scheduled_count(const client::BusStatus& bus);

}  // namespace busway::cli
