#include "service/api/call.h"

#include <fmt/format.h>

#include "base/uuid.h"

namespace busway::service {

Call::Call(const http::Request& given, Caller authorized, std::vector<std::string> in_path,
           std::string_view parameters)
    : request(given), caller(std::move(authorized)), path(std::move(in_path)) {
  std::string_view query = request.target;
  for (take_until(query, '?'); !query.empty();) {
    std::string pair(take_until(query, '&'));
    std::ranges::replace(pair, '+', ' ');
    std::string_view value = pair;
    const std::string name = unescape(take_until(value, '='), '%');
    // A mistyped filter would otherwise choose everything.
    if (!name.empty() && std::ranges::count(split(parameters, ' '), name) == 0) {
      refuse("{} is not a parameter here{}{}", quote(name),
             parameters.empty() ? "" : "; those are ", parameters);
    }
    if (!value.empty()) query_.emplace_back(name, unescape(value, '%'));
  }
}

std::vector<std::string> Call::all(std::string_view name) const {
  std::vector<std::string> values;
  for (const auto& [key, value] : query_) {
    if (key == name) values.push_back(value);
  }
  return values;
}

std::string Call::text(std::string_view name) const {
  const std::vector<std::string> values = all(name);
  if (values.size() > 1) refuse("{} is given more than once", name);
  return values.empty() ? "" : values[0];
}

std::optional<std::uint64_t> Call::number(std::string_view name) const {
  const std::string value = text(name);
  if (value.empty()) return {};
  const auto number = parse_number<std::uint64_t>(value);
  if (!number) refuse("{} must be a whole number", name);
  return number;
}

std::optional<Millis> Call::time(std::string_view name) const {
  std::string value = text(name);
  if (value.empty()) return {};
  // A + that was not percent-encoded has become a space.
  if (value.size() > 6 && *(value.end() - 6) == ' ') *(value.end() - 6) = '+';
  return read_time(name, value);
}

std::size_t Call::limit() const {
  const std::uint64_t limit = number("limit").value_or(100);
  if (limit == 0) refuse("limit must be at least 1");
  return std::min<std::uint64_t>(limit, 1000);
}

RequestCredentials credentials_of(const http::Request& request) {
  std::string_view key = request.header("Authorization");
  if (!equal_ignoring_case(take_until(key, ' '), "Bearer")) key = {};
  return {std::string(trim(key)), std::string(request.header("X-Olivares-Tenant"))};
}

http::Response reply(const json::value& body, int status) {
  return {
      .status = status, .body = json::serialize(body), .headers = {{"Cache-Control", "no-store"}}};
}

http::Response list_reply(json::array items, const std::string& cursor) {
  json::object body;
  body["items"] = std::move(items);
  body["has_more"] = !cursor.empty();
  body["cursor"] = cursor;
  return reply(body);
}

http::Response list_reply_with(std::string_view items, const json::object& rest) {
  http::Response response = reply(rest);
  response.body =
      fmt::format(R"({{"items":[{}],{})", items, std::string_view(response.body).substr(1));
  return response;
}

json::value time_json(Millis millis) {
  if (millis == 0) return nullptr;
  return json::string(time_of(millis).to_string());
}

void require_capacity(const Tenant& tenant, std::size_t count, std::size_t most,
                      std::string_view kinds) {
  if (count >= most) fail(ErrorCode::conflict, "a tenant may have {} {}", most, kinds);
  // The size is limited because every node caches every tenant's configuration, and one stream
  // stores it all.
  std::size_t bytes = 0;
  for (const auto& [id, key] : tenant.keys) bytes += key->ByteSizeLong();
  for (const auto& [id, policy] : tenant.policies) bytes += policy->ByteSizeLong();
  for (const auto& [id, webhook] : tenant.webhooks) bytes += webhook->ByteSizeLong();
  for (const auto& [id, rules] : tenant.types) bytes += rules->record.ByteSizeLong();
  if (bytes > 4 * mebibyte)
    fail(ErrorCode::conflict,
         "a tenant's keys, policies, subscriptions and schemas may take 4 MiB together");
}

const Webhook& subscription_to_change(const Call& call, std::string_view id) {
  const Webhook& webhook = require_in(call.tenant().webhooks, "subscription", id);
  require_role(call.caller, role_of(webhook), "acting on that subscription");
  return webhook;
}

const Webhook* find_pull_subscription(const Tenant& tenant, std::string_view id_or_name) {
  if (const Webhook* webhook = find_in(tenant.webhooks, id_or_name))
    return is_pulled(*webhook) ? webhook : nullptr;
  for (const auto& [id, webhook] : tenant.webhooks) {
    if (is_pulled(*webhook) && webhook->name() == id_or_name) return webhook.get();
  }
  return nullptr;
}

std::string new_id() { return fmt::format("{:011x}{}", now_millis(), random_token().substr(0, 9)); }

}  // namespace busway::service
