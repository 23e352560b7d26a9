#include "cli/backends/status_report.h"

#include <boost/json/serialize.hpp>

#include <busway/admin.h>

#include "cli/common/duration.h"

namespace busway::cli {
namespace {

StatusReport read_bus_status(const Target& target) {
  Admin admin(target.bus_address(), target.bus_options());
  const auto history = admin.history();
  client::BusStatus bus{admin.streams(), admin.names(), admin.dead_letter_count()};
  boost::json::object json = client::to_json(bus);
  json["scheduled"] = scheduled_count(bus);
  json["history_ms"] = history ? boost::json::value(history->count()) : nullptr;
  const bool is_compressed = admin.is_compressed();
  const std::string key_id = admin.encryption_key_id();
  json["compressed"] = is_compressed;
  json["encryption_key_id"] = key_id.empty() ? boost::json::value() : boost::json::value(key_id);
  return {.json = boost::json::serialize(json),
          .bus = std::move(bus),
          .history = history ? format_duration(*history)
                             : "unlimited, so events are trimmed only to free space",
          .is_compressed = is_compressed,
          .encryption_key_id = key_id};
}

StatusReport read_service_status(const Target& target) {
  client::ServiceStatus status = target.service_client().status();
  if (status.tenants.empty() || !target.tenant.empty()) status.tenants = {status.own};
  return {.json = std::move(status.json),
          .tenants = std::move(status.tenants),
          .withheld_subscriptions = status.withheld.size(),
          .bus = std::move(status.bus)};
}

}  // namespace

std::uint64_t scheduled_count(const client::BusStatus& bus) {
  const auto stream = std::ranges::find_if(
      bus.streams, [](const StreamStatus& any) { return any.name.ends_with("_scheduled"); });
  return stream == bus.streams.end() ? 0 : stream->messages;
}

StatusReport read_status(const Target& target) {
  return target.is_service() ? read_service_status(target) : read_bus_status(target);
}

}  // namespace busway::cli
