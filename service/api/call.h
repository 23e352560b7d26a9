#pragma once

#include <boost/json.hpp>

#include <optional>
#include <string>
#include <vector>

#include "http/message.h"
#include "service/api/fields.h"
#include "service/config/authorization.h"

namespace busway::service {

/// One authorized request, with its parsed path and query.
class Call {
 public:
  /// `parameters` has the names of the allowed query parameters, separated by spaces. Throws Error
  /// on any other.
  Call(const http::Request& given, Caller authorized, std::vector<std::string> in_path,
       std::string_view parameters);

  [[nodiscard]] const Tenant& tenant() const { return *caller.tenant; }
  /// Each value of the query parameter that is not empty.
  [[nodiscard]] std::vector<std::string> all(std::string_view name) const;
  /// Empty when absent.
  [[nodiscard]] std::string text(std::string_view name) const;
  [[nodiscard]] std::optional<std::uint64_t> number(std::string_view name) const;
  [[nodiscard]] std::optional<Millis> time(std::string_view name) const;
  /// The size of a page, from 1 to 1000.
  [[nodiscard]] std::size_t limit() const;

  const http::Request& request;
  const Caller caller;
  /// The value of each {name} in the route's path.
  const std::vector<std::string> path;

 private:
  http::Headers query_;
};

inline constexpr std::uint64_t max_seq = (std::uint64_t{1} << 40U) - 1;

RequestCredentials credentials_of(const http::Request& request);
http::Response reply(const json::value& body, int status = 200);
http::Response list_reply(json::array items, const std::string& cursor = {});
/// For items that are JSON text already, separated by commas. `rest` must not be empty.
http::Response list_reply_with(std::string_view items, const json::object& rest);

/// Formats a time, or returns null for 0.
json::value time_json(Millis millis);

json::array text_list(const auto& texts) { return json::array(texts.begin(), texts.end()); }

/// Returns the page of the map that the call asks for. A cursor is the last key of the previous
/// page.
template <class Value, class Describe>
http::Response list_reply(const Call& call, const ById<Value>& values, Describe describe) {
  json::array items;
  auto next = values.upper_bound(call.text("cursor"));
  for (const std::size_t limit = call.limit(); next != values.end() && items.size() < limit; ++next)
    items.push_back(describe(*next->second));
  return list_reply(std::move(items), next == values.end() ? "" : std::prev(next)->first);
}

/// Throws `not_found`, naming the kind, when the tenant has no such thing.
template <class Value>
const Value& require_in(const ById<Value>& values, std::string_view kind, std::string_view id) {
  const Value* value = find_in(values, id);
  if (value == nullptr) fail(ErrorCode::not_found, "there is no {} {}", kind, quote(id));
  return *value;
}

/// Throws if `count` has reached `most`, or if the tenant's configuration has reached its size
/// limit.
void require_capacity(const Tenant& tenant, std::size_t count = 0, std::size_t most = 1,
                      std::string_view kinds = {});

/// Finds the subscription, and checks that the caller's role is at least its role. Throws Error.
const Webhook& subscription_to_change(const Call& call, std::string_view id);

/// Null if the tenant has no pull subscription with this ID or name.
const Webhook* find_pull_subscription(const Tenant& tenant, std::string_view id_or_name);

/// Returns a new ID, which sorts after those that were made earlier.
std::string new_id();

}  // namespace busway::service
