#include "client/service_client.h"

#include <boost/json.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/fail.h"
#include "bus/event/json_text.h"
#include "client/resource_json.h"

namespace busway::client {

namespace json = boost::json;

namespace {

constexpr std::size_t max_page_items = 1000;

// Fills each {} of a route with a percent-encoded value.
template <class... Values>
std::string route(std::string_view pattern, const Values&... values) {
  return fmt::format(fmt::runtime(pattern), http::percent_encode(values)...);
}

// The same for the routes of subscriptions, deliveries and schemas, which share a prefix.
template <class... Values>
std::string eventing_route(std::string_view pattern, const Values&... values) {
  return "/v1/m/eventing" + route(pattern, values...);
}

std::string schema_route(std::string_view type, std::optional<std::uint64_t> version) {
  return eventing_route("/schemas/{}", type) + (version ? fmt::format("/{}", *version) : "");
}

std::string dead_letter_route(DeadLetterAction action) {
  return eventing_route("/dead-letters/{}",
                        action == DeadLetterAction::redrive ? "redrive" : "purge");
}

std::string response_body(http::Client& connection, const http::Request& request) {
  http::Response response = connection.send(request);
  http::require_success(response);
  return std::move(response.body);
}

// Parses a response's body for `read`, and reports one of another shape as an Error.
template <class Function>
void read_body(std::string_view body, Function read) {
  try {
    json::monotonic_resource memory;
    json::parse_options options;
    // A schema may be as deep as any JSON, and the response wraps it.
    options.max_depth = 2 * max_json_depth;
    read(json::parse(body, &memory, options));
  } catch (const std::exception&) {
    fail(ErrorCode::unavailable, "the response is not from a Busway service");
  }
}

template <class Result>
Result fetch(http::Client& connection, const http::Request& request) {
  const std::string body = response_body(connection, request);
  Result result;
  read_body(body, [&](const json::value& value) { decode(value, result); });
  if constexpr (std::is_base_of_v<Resource, Result>) result.json = body;
  return result;
}

// Calls `visit` with the text and the items of each page, until `limit` items have been listed.
template <class Function>
void for_each_page(http::Client& connection, const std::string& path, std::size_t limit,
                   Function visit) {
  std::string cursor;
  for (bool has_more = true; has_more && limit > 0;) {
    const std::string body = response_body(
        connection,
        {"GET", fmt::format("{}{}limit={}&cursor={}", path, !path.contains('?') ? '?' : '&',
                            std::min(limit, max_page_items), http::percent_encode(cursor))});
    read_body(body, [&](const json::value& page) {
      const json::array& items = page.at("items").as_array();
      visit(body, items);
      limit -= std::min(limit, items.size());
      has_more = page.at("has_more").as_bool();
      cursor = page.at("cursor").as_string();
    });
  }
}

template <class Item>
std::vector<Item> fetch_list(http::Client& connection, const std::string& path,
                             std::size_t limit = ServiceClient::no_limit) {
  std::vector<Item> list;
  for_each_page(connection, path, limit, [&](std::string_view, const json::array& items) {
    for (const json::value& item : items) {
      decode(item, list.emplace_back());
      list.back().json = json::serialize(item);
    }
  });
  return list;
}

}  // namespace

std::vector<Receipt> ServiceClient::publish(std::string lines) {
  const http::Response response = http_.send(
      {"POST", "/v1/events", {{"Content-Type", "application/x-ndjson"}}, std::move(lines)});
  // A response that reports a conflict still has a receipt for each event.
  if (response.status != 409) http::require_success(response);
  std::vector<Receipt> receipts;
  read_body(response.body, [&](const json::value& value) { decode(value, receipts); });
  return receipts;
}

void ServiceClient::read_events(const std::vector<std::string>& channels, EventStream& stream) {
  std::string path = "/v1/events/stream?since_seq=";
  if (const std::optional<std::uint64_t> seq = stream.restart()) path += std::to_string(*seq);
  for (const std::string& channel : channels) path += route("&type={}", channel);
  http::require_success(
      http_.follow({"GET", path}, [&](std::string_view part) { return stream.parse(part); }));
}

// With one event on a page, its text can be taken as it is, so its numbers stay as they were.
std::vector<LoggedEvent> ServiceClient::find_events(
    std::string_view id, const std::function<void(double)>& on_progress) {
  std::vector<LoggedEvent> events;
  std::string cursor;
  for (bool has_more = true; has_more;) {
    const std::string body = response_body(
        http_, {"GET", eventing_route("/events?id={}&limit=1&cursor={}", id, cursor)});
    double done = 0;
    read_body(body, [&](const json::value& page) {
      if (const json::array& items = page.at("items").as_array(); !items.empty()) {
        const std::string array = json_member_text("the response", body, "items");
        events.push_back(
            {{array.substr(1, array.size() - 2)}, items[0].at("Seq").to_number<std::uint64_t>()});
      }
      has_more = page.at("has_more").as_bool();
      cursor = page.at("cursor").as_string();
      const auto first = page.at("log").at("first_seq").to_number<double>();
      done = (page.at("next_seq").to_number<double>() - first) /
             (page.at("log").at("last_seq").to_number<double>() + 1 - first);
    });
    if (has_more) on_progress(done);
  }
  return events;
}

ServiceStatus ServiceClient::status() { return fetch<ServiceStatus>(http_, {"GET", "/v1/status"}); }

std::vector<Tenant> ServiceClient::tenants() { return fetch_list<Tenant>(http_, "/v1/tenants"); }

Tenant ServiceClient::create_tenant(std::string_view name) {
  return fetch<Tenant>(http_,
                       {"POST", "/v1/tenants", {}, json::serialize(json::object{{"name", name}})});
}

void ServiceClient::delete_tenant(std::string_view name) {
  response_body(http_, {"DELETE", route("/v1/tenants/{}", name)});
}

std::vector<Key> ServiceClient::keys() { return fetch_list<Key>(http_, "/v1/keys"); }

Key ServiceClient::create_key(const KeyRequest& request) {
  return fetch<Key>(http_, {"POST", "/v1/keys", {}, body_of(request)});
}

void ServiceClient::delete_key(std::string_view id) {
  response_body(http_, {"DELETE", route("/v1/keys/{}", id)});
}

Resource ServiceClient::reseal() { return fetch<Resource>(http_, {"POST", "/v1/reseal"}); }

std::vector<Schema> ServiceClient::schemas() {
  return fetch_list<Schema>(http_, eventing_route("/schemas"));
}

std::string ServiceClient::schemas_as_json() {
  std::vector<std::string> pages;
  for_each_page(http_, eventing_route("/schemas"), no_limit,
                [&](std::string_view body, const json::array& items) {
                  const std::string array = json_member_text("the response", body, "items");
                  if (!items.empty()) pages.push_back(array.substr(1, array.size() - 2));
                });
  return fmt::format("[{}]", fmt::join(pages, ","));
}

Schema ServiceClient::schema(std::string_view type, std::optional<std::uint64_t> version) {
  return fetch<Schema>(http_, {"GET", schema_route(type, version)});
}

Schema ServiceClient::create_schema(const SchemaRequest& request) {
  return fetch<Schema>(http_, {"POST", eventing_route("/schemas"), {}, body_of(request)});
}

void ServiceClient::delete_schema(std::string_view type, std::optional<std::uint64_t> version) {
  response_body(http_, {"DELETE", schema_route(type, version)});
}

std::vector<Subscription> ServiceClient::subscriptions() {
  return fetch_list<Subscription>(http_, eventing_route("/subscriptions"));
}

std::string ServiceClient::find_subscription(std::string_view id_or_name) {
  std::vector<std::string> ids;
  for (const Subscription& candidate : subscriptions()) {
    if (candidate.id == id_or_name) return candidate.id;
    if (candidate.name == id_or_name) ids.push_back(candidate.id);
  }
  if (ids.empty()) fail(ErrorCode::not_found, "there is no subscription {}", quote(id_or_name));
  if (ids.size() > 1) {
    fail(ErrorCode::conflict, "several subscriptions are named {}; give an ID: {}",
         quote(id_or_name), fmt::join(ids, ", "));
  }
  return ids[0];
}

Subscription ServiceClient::subscription(std::string_view id) {
  return fetch<Subscription>(http_, {"GET", eventing_route("/subscriptions/{}", id)});
}

SubscriptionSecret ServiceClient::create_subscription(const SubscriptionRequest& request) {
  return fetch<SubscriptionSecret>(
      http_, {"POST", eventing_route("/subscriptions"), {}, body_of(request)});
}

Subscription ServiceClient::update_subscription(std::string_view id,
                                                const SubscriptionRequest& request) {
  return fetch<Subscription>(
      http_, {"PATCH", eventing_route("/subscriptions/{}", id), {}, body_of(request)});
}

void ServiceClient::delete_subscription(std::string_view id) {
  response_body(http_, {"DELETE", eventing_route("/subscriptions/{}", id)});
}

SubscriptionSecret ServiceClient::rotate_secret(std::string_view id,
                                                const std::optional<std::string>& secret,
                                                std::chrono::milliseconds keep_old) {
  const std::string body = body_of(SecretRotation{secret, keep_old.count()});
  return fetch<SubscriptionSecret>(
      http_, {"POST", eventing_route("/subscriptions/{}/rotate-secret", id), {}, body});
}

TestResult ServiceClient::test_subscription(std::string_view id) {
  return fetch<TestResult>(http_, {"POST", eventing_route("/subscriptions/{}/test", id)});
}

ReplayRange ServiceClient::replay(std::string_view id, const ReplayRequest& request) {
  json::object range{{"dry_run", request.dry_run}};
  const auto add = [&](const std::string& end, const std::string& point) {
    if (const auto seq = parse_number<std::uint64_t>(point)) {
      range[end + "_seq"] = *seq;
    } else {
      range[end + "_time"] = point;
    }
  };
  add("from", request.from);
  if (!request.to.empty()) add("to", request.to);
  return fetch<ReplayRange>(
      http_, {"POST", eventing_route("/subscriptions/{}/replay", id), {}, json::serialize(range)});
}

std::vector<Delivery> ServiceClient::deliveries(std::string_view subscription_id,
                                                std::string_view status) {
  return fetch_list<Delivery>(
      http_, eventing_route("/deliveries?subscription={}&status={}", subscription_id, status));
}

std::vector<Delivery> ServiceClient::deliveries_of_event(std::uint64_t seq) {
  return fetch_list<Delivery>(http_,
                              eventing_route("/deliveries?event_seq={}", std::to_string(seq)));
}

std::vector<SkippedRange> ServiceClient::gaps(std::string_view subscription_id) {
  return fetch_list<SkippedRange>(http_, eventing_route("/subscriptions/{}/gaps", subscription_id));
}

Delivery ServiceClient::redeliver(std::string_view delivery_id) {
  return fetch<Delivery>(http_, {"POST", eventing_route("/deliveries/{}/redeliver", delivery_id)});
}

std::vector<Delivery> ServiceClient::dead_letters(const DeadLetterFilter& filter,
                                                  std::size_t limit) {
  const std::string path = eventing_route("/dead-letters?subscription={}&status={}",
                                          filter.subscription, filter.denied ? "denied" : "dead");
  return fetch_list<Delivery>(http_, path, limit);
}

DryRun ServiceClient::dry_run(DeadLetterAction action, const DeadLetterFilter& filter) {
  return fetch<DryRun>(http_,
                       {"POST", dead_letter_route(action), {}, body_of(filter, /*dry_run=*/true)});
}

std::uint64_t ServiceClient::apply(DeadLetterAction action, const DeadLetterFilter& filter) {
  const std::string body = body_of(filter, /*dry_run=*/false);
  return fetch<DryRun>(http_, {"POST", dead_letter_route(action), {}, body}).count;
}

void ServiceClient::purge_dead_letter(std::string_view delivery_id) {
  response_body(http_, {"DELETE", eventing_route("/dead-letters/{}", delivery_id)});
}

}  // namespace busway::client
