#include "client/resource_json.h"

#include <boost/json.hpp>

#include "base/time_text.h"
#include "client/receipt_status.h"

namespace busway::client {

namespace json = boost::json;

namespace {

class BodyWriter {
 public:
  template <class Value>
  BodyWriter& add(std::string_view name, const std::optional<Value>& value) {
    if (value) object[name] = json::value_from(*value);
    return *this;
  }

  [[nodiscard]] std::string text() const { return object.empty() ? "" : json::serialize(object); }

  json::object object;
};

// Reads one member of a JSON object, with the overload of `convert` for its type.
template <class Value>
void read(const json::value& from, std::string_view name, Value& to);

template <class Value>
void convert(const json::value& from, Value& to) {
  to = json::value_to<Value>(from);
}

void convert(const json::value& from, Time& to) {
  if (!from.is_null()) to = try_parse_time(from.as_string()).value();
}

void convert(const json::value& from, Receipt& to) {
  read(from, "id", to.id);
  read(from, "seq", to.seq);
  const auto* status =
      std::ranges::find(receipt_statuses, std::string_view(from.at("status").as_string()));
  if (status == receipt_statuses.end()) throw std::out_of_range("status");
  to.status = static_cast<Receipt::Status>(status - receipt_statuses.begin());
}

void convert(const json::value& from, Attempt& to) {
  read(from, "at", to.at);
  read(from, "duration_ms", to.duration_ms);
  read(from, "status", to.status);
  read(from, "error", to.error);
  if (from.as_object().contains("reply")) read(from, "reply", to.reply);
}

void convert(const json::value& from, SubscriptionStatus& to) {
  read(from, "id", to.id);
  read(from, "name", to.name);
  read(from, "enabled", to.enabled);
  read(from, "state", to.state);
  read(from, "backlog", to.backlog);
  read(from, "oldest_age_seconds", to.oldest_age_seconds);
  read(from, "overflow_bytes", to.overflow_bytes);
  read(from, "overflow_limit_bytes", to.overflow_limit_bytes);
  read(from, "skipped", to.skipped);
  read(from, "dead", to.dead);
  read(from, "denied", to.denied);
  read(from, "last_error_at", to.last_error_at);
  read(from, "last_error", to.last_error);
}

void convert(const json::value& from, StreamStatus& to) {
  read(from, "name", to.name);
  read(from, "bytes", to.bytes);
  read(from, "max_bytes", to.max_bytes);
  read(from, "messages", to.messages);
  read(from, "first_sequence", to.first_sequence);
  read(from, "last_sequence", to.last_sequence);
  read(from, "replicas", to.replicas);
}

void convert(const json::value& from, NameStatus& to) {
  read(from, "name", to.name);
  read(from, "channels", to.channels);
  read(from, "tenant", to.tenant);
  read(from, "exclusive", to.exclusive);
  read(from, "foreign", to.foreign);
  read(from, "backlog", to.backlog);
  read(from, "oldest", to.oldest);
  read(from, "stream_share", to.stream_share);
  read(from, "ordered", to.ordered);
  read(from, "parked_keys", to.parked_keys);
  read(from, "parked_events", to.parked_events);
  read(from, "dead_letters", to.dead_letters);
  read(from, "last_error", to.last_error);
}

void convert(const json::value& from, BusStatus& to) {
  read(from, "streams", to.streams);
  read(from, "subscribers", to.groups);
  read(from, "dead_letters", to.dead_letters);
}

void convert(const json::value& from, TenantStatus& to) {
  read(from, "tenant", to.tenant);
  read(from, "subscriptions", to.subscriptions);
  read(from.at("log"), "first_seq", to.log.first_seq);
  read(from.at("log"), "last_seq", to.log.last_seq);
  read(from.at("log"), "bytes", to.log.bytes);
  read(from.at("log"), "limit_bytes", to.log.limit_bytes);
  read(from.at("rates"), "events_per_second", to.rates.events_per_second);
  read(from.at("rates"), "deliveries_per_second", to.rates.deliveries_per_second);
  read(from.at("rates"), "failures_per_second", to.rates.failures_per_second);
}

template <class Item>
void convert(const json::value& from, std::vector<Item>& to) {
  to.reserve(from.as_array().size());
  for (const json::value& item : from.as_array()) convert(item, to.emplace_back());
}

template <class Value>
void read(const json::value& from, std::string_view name, Value& to) {
  convert(from.at(name), to);
}

template <class Value>
void read_if_present(const json::value& from, std::string_view name, Value& to) {
  if (from.as_object().contains(name)) read(from, name, to);
}

}  // namespace

std::string body_of(const KeyRequest& request) {
  return BodyWriter()
      .add("role", request.role)
      .add("name", request.name)
      .add("channels", request.channels)
      .add("subscription", request.subscription)
      .text();
}

std::string body_of(const SchemaRequest& request) {
  return BodyWriter()
      .add("type", std::optional(request.type))
      .add("version", request.version)
      .add("required", request.required)
      .add("json_schema", request.json_schema)
      .add("documents", request.documents)
      .add("descriptor_set", request.descriptor_set)
      .add("message", request.message)
      .add("description", request.description)
      .add("compatibility", request.compatibility)
      .add("least_role", request.least_role)
      .add("durable", request.durable)
      .text();
}

std::string body_of(const SubscriptionRequest& request) {
  json::object headers;
  for (const auto& [name, value] : request.headers) headers[name] = value;
  for (const std::string& name : request.removed_headers) headers.emplace(name, nullptr);
  BodyWriter body;
  if (!headers.empty()) body.object["headers"] = std::move(headers);
  return body.add("name", request.name)
      .add("endpoint", request.endpoint)
      .add("event_types", request.event_types)
      .add("match_sources", request.match_sources)
      .add("role", request.role)
      .add("enabled", request.enabled)
      .add("ordered", request.ordered)
      .add("max_in_flight", request.max_in_flight)
      .add("max_per_second", request.max_per_second)
      .add("when_full", request.when_full)
      .add("format", request.format)
      .add("signing", request.signing)
      .add("secret", request.secret)
      .text();
}

std::string body_of(const SecretRotation& request) {
  return BodyWriter().add("secret", request.secret).add("keep_old_ms", request.keep_old_ms).text();
}

std::string body_of(const DeadLetterFilter& filter, bool dry_run) {
  BodyWriter body;
  body.object = {{"subscription", filter.subscription},
                 {"status", filter.denied ? "denied" : "dead"},
                 {"dry_run", dry_run}};
  return body.add("through", filter.through).text();
}

void decode(const json::value& from, Tenant& to) {
  read(from, "name", to.name);
  read(from, "created_at", to.created_at);
}

void decode(const json::value& from, Key& to) {
  read(from, "id", to.id);
  read(from, "tenant", to.tenant);
  read(from, "role", to.role);
  read(from, "name", to.name);
  read(from, "channels", to.channels);
  read_if_present(from, "subscription", to.subscription);
  read_if_present(from, "key", to.key);
}

void decode(const json::value& from, Schema& to) {
  read(from, "type", to.type);
  read(from, "version", to.version);
  read(from, "compatibility", to.compatibility);
  read(from, "least_role", to.least_role);
  read(from, "durable", to.durable);
  read(from, "required", to.required);
}

void decode(const json::value& from, Subscription& to) {
  read(from, "id", to.id);
  read(from, "name", to.name);
  read(from, "enabled", to.enabled);
  read(from, "state", to.state);
  read(from, "role", to.role);
  read(from, "endpoint", to.endpoint);
  read(from, "event_types", to.event_types);
}

void decode(const json::value& from, SubscriptionSecret& to) {
  read(from, "id", to.id);
  read_if_present(from, "secret", to.secret);
}

void decode(const json::value& from, TestResult& to) {
  read(from, "delivered", to.delivered);
  read(from, "error", to.error);
}

void decode(const json::value& from, ReplayRange& to) {
  read(from, "from_seq", to.from_seq);
  read(from, "to_seq", to.to_seq);
}

void decode(const json::value& from, Delivery& to) {
  read(from, "id", to.id);
  read(from, "subscription", to.subscription);
  read_if_present(from, "subscription_name", to.subscription_name);
  read_if_present(from, "replay", to.replay);
  read_if_present(from, "history", to.history);
  read(from, "event_seq", to.event_seq);
  read(from, "event_type", to.event_type);
  read(from, "event_id", to.event_id);
  read(from, "status", to.status);
  read(from, "attempts", to.attempts);
  read(from, "last_attempt_at", to.last_attempt_at);
  read(from, "next_attempt_at", to.next_attempt_at);
  read(from, "last_error", to.last_error);
}

void decode(const json::value& from, SkippedRange& to) {
  read(from, "from_seq", to.from_seq);
  read(from, "to_seq", to.to_seq);
  read(from, "events", to.events);
}

void decode(const json::value& from, DryRun& to) {
  read(from, "count", to.count);
  read_if_present(from, "through", to.through);
}

void decode(const json::value& from, ServiceStatus& to) {
  convert(from, to.own);
  read_if_present(from, "tenants", to.tenants);
  read_if_present(from, "bus", to.bus);
  read_if_present(from, "withheld", to.withheld);
}

void decode(const json::value& from, std::vector<Receipt>& to) { read(from, "results", to); }

}  // namespace busway::client
