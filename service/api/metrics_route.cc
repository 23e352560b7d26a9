#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include "client/receipt_status.h"
#include "service/api/monitor.h"
#include "service/api/routes.h"
#include "service/common/counters.h"
#include "service/config/subscription_state.h"

namespace busway::service {
namespace {

class Metrics {
 public:
  using Labels = std::vector<prometheus::ClientMetric::Label>;

  /// A name that ends in _total is a counter's.
  void add(std::string_view name, std::string_view help, const auto& value, Labels labels = {}) {
    prometheus::MetricFamily& family = families_[name];
    if (family.name.empty()) {
      family = {fmt::format("busway_{}", name),
                std::string(help),
                name.ends_with("_total") ? prometheus::MetricType::Counter
                                         : prometheus::MetricType::Gauge,
                {}};
    }
    prometheus::ClientMetric& metric = family.metric.emplace_back();
    metric.label = std::move(labels);
    metric.counter.value = metric.gauge.value = static_cast<double>(value);
  }

  std::string take_text() {
    std::vector<prometheus::MetricFamily> list;
    list.reserve(families_.size());
    for (auto& [name, family] : families_) list.push_back(std::move(family));
    return prometheus::TextSerializer().Serialize(list);
  }

 private:
  std::map<std::string_view, prometheus::MetricFamily> families_;
};

void add_node_metrics(Metrics& metrics, const Counters& counters) {
  for (std::size_t i = 0; i < counters.received.size(); ++i) {
    metrics.add("intake_events_total", "Events given to this node's intake",
                counters.received.at(i), {{"status", std::string(client::receipt_statuses.at(i))}});
  }
  metrics.add("unregistered_versions_total", "Events of a version that has no schema",
              counters.unregistered_versions);
  metrics.add("captured_events_total", "Events logged from the bus", counters.captured);
  metrics.add("relayed_events_total", "Events passed from a log to the bus", counters.relayed);
  metrics.add("capture_discarded_events_total",
              "Events of unknown tenants that found the bus's dead-letter queue full",
              counters.capture_discarded);
  metrics.add("relay_skipped_events_total",
              "Events that a full bus did not get, and that no consumer group was owed",
              counters.relay_skipped);
  const std::map<std::string, const Counters::Count*> outcomes{
      {"delivered", &counters.delivered},
      {"retry", &counters.failed_by_state.at(0)},
      {"dead", &counters.failed_by_state.at(1)},
      {"denied", &counters.failed_by_state.at(2)}};
  for (const auto& [outcome, count] : outcomes)
    metrics.add("deliveries_total", "What became of this node's deliveries", *count,
                {{"outcome", outcome}});
  metrics.add("attempts_total", "Webhook attempts", counters.attempts);
  metrics.add("attempt_seconds_total", "Time spent in webhook attempts",
              static_cast<double>(counters.attempt_micros) / 1e6);
  for (const std::size_t digit : {2, 4, 5}) {
    metrics.add("http_responses_total", "Answers of the API", counters.responses.at(digit),
                {{"class", fmt::format("{}xx", digit)}});
  }
}

void add_tenant(Metrics& metrics, const TenantReport& report) {
  const Metrics::Labels tenant{{"tenant", report.tenant->name}};
  metrics.add("log_last_seq", "The newest Seq", report.log.last, tenant);
  metrics.add("log_durable_events", "Durable events in the log", report.log.durable_events, tenant);
  metrics.add("log_bytes", "The size of the log", report.log.bytes, tenant);
  metrics.add("log_limit_bytes", "The limit on the log", report.log.limit, tenant);
  metrics.add("tenant_disk_bytes", "The disk space that the tenant takes or has reserved",
              std::max(report.log.reserved, report.log.bytes + report.log.delivery_bytes), tenant);
  metrics.add("letters_bytes", "The size of the dead letters and waiting retries",
              report.log.delivery_bytes, tenant);
  metrics.add("letters_limit_bytes", "The limit on dead letters and waiting retries",
              report.log.delivery_limit, tenant);
  metrics.add("overflow_bytes", "The size of the overflow", report.overflow_bytes, tenant);
  metrics.add("overflow_limit_bytes", "The budget of the overflow", report.overflow_budget, tenant);
  for (const SubscriptionReport& one : report.subscriptions) {
    const Metrics::Labels labels{tenant[0], {"subscription", one.webhook->id()}};
    metrics.add("subscription_backlog_events",
                "Events yet to be delivered, waiting retries included", one.backlog(), labels);
    metrics.add("subscription_oldest_age_seconds", "The age of the oldest event in the backlog",
                one.oldest_age_seconds(), labels);
    metrics.add("subscription_dead_letters", "Dead letters", one.count(DeliveryState::dead),
                labels);
    metrics.add("subscription_denied_deliveries", "Denied deliveries",
                one.count(DeliveryState::denied), labels);
    const SubscriptionState state = state_of(*one.webhook, one.progress);
    metrics.add("subscription_failing", "Whether its endpoint has an outage",
                state == SubscriptionState::failing, labels);
    metrics.add("subscription_suspended", "Whether it is suspended",
                state == SubscriptionState::suspended, labels);
    metrics.add("subscription_overflow_bytes", "What its backlog takes in the overflow",
                one.overflow.bytes, labels);
    metrics.add("subscription_overflow_limit_bytes",
                "Its share of the overflow, past which its events are refused or skipped",
                one.overflow.limit, labels);
    metrics.add("subscription_skipped_events_total",
                "Events that it has missed because of when_full: skip", one.skipped, labels);
  }
}

void add_bus(Metrics& metrics, const BusReport& bus) {
  for (const StreamStatus& stream : bus.streams) {
    metrics.add("bus_stream_bytes", "The size of a stream of the bus", stream.bytes,
                {{"stream", stream.name}});
    metrics.add("bus_stream_limit_bytes", "The limit on a stream of the bus", stream.max_bytes,
                {{"stream", stream.name}});
  }
  for (const NameStatus& name : bus.names) {
    metrics.add("bus_backlog_events", "Events that a consumer group has yet to handle",
                name.backlog, {{"subscriber", name.name}});
    metrics.add("bus_stream_share",
                "How much of the stream a consumer group's backlog takes, from 0 to 1",
                name.stream_share, {{"subscriber", name.name}});
    metrics.add("bus_parked_keys", "Keys of a consumer group that are parked until a retry",
                name.parked_keys, {{"subscriber", name.name}});
    metrics.add("bus_parked_events", "The events of those keys", name.parked_events,
                {{"subscriber", name.name}});
  }
  metrics.add("bus_dead_letters", "Dead letters of the bus", bus.dead_letters);
}

// Adds the metrics that are the same on every node. Returns false if some could not be read.
bool add_shared_metrics(Metrics& metrics, ConfigCache& config, Monitor& monitor) {
  if (!config.is_reachable()) return false;
  try {
    const ConfigSnapshotPtr snapshot = config.current();
    const Deadline deadline = deadline_after(1s);
    for (const Tenant* tenant : snapshot->tenants())
      add_tenant(metrics, monitor.measure(*tenant, deadline));
    add_bus(metrics, monitor.measure_bus());
    metrics.add("nodes", "Living nodes", monitor.nodes());
    return true;
  } catch (const Error&) {
    return false;
  }
}

http::Response get_metrics(const Call& /*call*/, ConfigCache& config, const Store& store,
                           const Counters& counters, Monitor& monitor, Bus& bus) {
  Metrics metrics;
  add_node_metrics(metrics, counters);
  const bool is_up = add_shared_metrics(metrics, config, monitor) && store.is_writable();
  metrics.add("store_up", "Whether the store can be read and written", is_up ? 1 : 0);
  return {200, metrics.take_text() + bus.metrics(), "text/plain; version=0.0.4; charset=utf-8"};
}

}  // namespace

std::vector<Route> metrics_route(ConfigCache& config, const Store& store, const Counters& counters,
                                 Monitor& monitor, Bus& bus) {
  using enum Access;
  return {
      {"GET", metrics_path, admin_key, handler(get_metrics, config, store, counters, monitor, bus),
       "Metrics in Prometheus's text format", "", ""},
  };
}

}  // namespace busway::service
