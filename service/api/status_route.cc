#include "client/bus_status.h"
#include "service/api/monitor.h"
#include "service/api/routes.h"
#include "service/api/visibility.h"
#include "service/config/subscription_state.h"

namespace busway::service {
namespace {

constexpr auto time_to_count = 2s;

// Boost.JSON writes a fraction with an exponent, which people read badly.
std::int64_t rounded(double value) { return std::llround(value); }

json::object describe(const SubscriptionReport& report) {
  const stored::Progress& progress = report.progress;
  return {{"id", report.webhook->id()},
          {"name", report.webhook->name()},
          {"enabled", report.webhook->enabled()},
          {"state", name_of(state_of(*report.webhook, progress))},
          {"failing_since", time_json(progress.endpoint().failing_since())},
          {"overflow_bytes", report.overflow.bytes},
          {"overflow_limit_bytes", report.overflow.limit},
          {"skipped", report.skipped},
          {"backlog", report.backlog()},
          {"retrying", report.count(DeliveryState::queued)},
          {"dead", report.count(DeliveryState::dead)},
          {"denied", report.count(DeliveryState::denied)},
          {"oldest_age_seconds", rounded(report.oldest_age_seconds())},
          {"delivered", progress.delivered()},
          {"failed", progress.failed()},
          {"last_error", progress.last_error()},
          {"last_error_at", time_json(progress.last_error_at())}};
}

json::object describe(const TenantReport& report) {
  json::array subscriptions;
  double deliveries = 0;
  double failures = 0;
  for (const SubscriptionReport& subscription : report.subscriptions) {
    subscriptions.push_back(describe(subscription));
    deliveries += rate_now(subscription.progress.delivered_rate());
    failures += rate_now(subscription.progress.failed_rate());
  }
  const LogStats& log = report.log;
  return {{"tenant", report.tenant->name},
          {"rates", json::object{{"events_per_second", rounded(report.events_per_second)},
                                 {"deliveries_per_second", rounded(deliveries)},
                                 {"failures_per_second", rounded(failures)}}},
          {"log", json::object{{"first_seq", log.first},
                               {"last_seq", log.last},
                               {"durable_events", log.durable_events},
                               {"bytes", log.bytes},
                               {"limit_bytes", log.limit},
                               {"overflow_bytes", report.overflow_bytes},
                               {"overflow_limit_bytes", report.overflow_budget},
                               {"letter_bytes", log.delivery_bytes},
                               {"letter_limit_bytes", log.delivery_limit}}},
          {"subscriptions", subscriptions}};
}

http::Response get_status(const Call& call, const Store& store, Monitor& monitor) {
  const Deadline deadline = deadline_after(time_to_count);
  TenantReport own = monitor.measure(call.tenant(), deadline);
  const std::vector<std::string> withheld = withhold_figures(call.caller, own);
  json::object status = describe(own);
  if (call.caller.key == nullptr) {
    json::array tenants;
    for (const Tenant* tenant : call.caller.snapshot->tenants()) {
      tenants.push_back(tenant == &call.tenant() ? status
                                                 : describe(monitor.measure(*tenant, deadline)));
    }
    const BusReport bus = monitor.measure_bus();
    status["tenants"] = std::move(tenants);
    status["bus"] = client::to_json(client::BusStatus{bus.streams, bus.names, bus.dead_letters});
    status["nodes"] = monitor.nodes();
  }
  if (!withheld.empty()) status["withheld"] = text_list(withheld);
  status["tenant_created_at"] = time_json(call.tenant().created);
  status["role"] = name_of(call.caller.role);
  status["mode"] = store.is_shared() ? "nats" : "single-node";
  status["version"] = BUSWAY_VERSION;
  return reply(status);
}

}  // namespace

std::vector<Route> status_route(const Store& store, Monitor& monitor) {
  using enum Access;
  return {
      {"GET", "/v1/status", viewer, handler(get_status, store, monitor),
       "Rates and backlogs; with the admin key, every tenant's and the bus's", "", "Status"},
  };
}

}  // namespace busway::service
