// The routes with which the admin key looks at the bus's consumer groups, and repairs them.

#include <busway/admin.h>
#include <busway/bus.h>

#include "bus/encoding/json_envelope.h"
#include "client/bus_status.h"
#include "service/api/routes.h"

namespace busway::service {
namespace {

http::Response list_bus_groups(const Call& /*call*/, Admin* admin) {
  if (admin == nullptr) return list_reply({});
  const std::vector<NameStatus> groups = admin->names();
  std::map<std::string, std::size_t> members = admin->members();
  json::array items = client::to_json(groups);
  for (std::size_t i = 0; const NameStatus& group : groups) {
    json::object& item = items[i++].as_object();
    item["members"] = members[group.name];
    item["oldest_age_seconds"] =
        group.oldest.is_set() ? std::max(Time::now().seconds() - group.oldest.seconds(), 0L) : 0;
  }
  return list_reply(std::move(items));
}

http::Response list_bus_parked_keys(const Call& call, Bus& bus) {
  if (call.text("group").empty()) refuse("group is required");
  const std::vector<ParkedKey> keys = bus.parked_keys(call.text("group"));
  json::array items;
  std::size_t next = call.number("cursor").value_or(0);
  for (; next < keys.size() && items.size() < call.limit(); ++next) {
    const ParkedKey& key = keys[next];
    items.push_back(json::object{
        {"key", is_utf8(key.key) ? key.key : printable(key.key)},
        {"events", key.events},
        {"attempts", key.attempts},
        {"last_error", key.last_error},
        {"next_attempt_at",
         key.next_attempt.is_set() ? json::value(key.next_attempt.to_string()) : nullptr}});
  }
  return list_reply(std::move(items), next < keys.size() ? std::to_string(next) : "");
}

http::Response act_on_bus_key(const Call& call, Bus& bus, const auto& action) {
  const Fields fields(call.request.body, {"group", "key"});
  fields.require("group");
  const json::value* key = fields.find("key");
  if (key == nullptr || !key->is_string()) refuse("key must be a string");
  const std::uint64_t events =
      std::invoke(action, bus, fields.label("group").value_or(""), key->as_string());
  return reply(json::object{{"count", events}});
}

// The items are written as text, since a JSON library would change the payloads' numbers.
http::Response list_bus_dead_letters(const Call& call, Bus& bus) {
  DeadLetterQuery query{
      .subscriber = call.text("group"), .after = call.number("cursor").value_or(0), .limit = 1};
  std::string items;
  std::vector<DeadLetter> next = bus.dead_letters(query);
  for (std::size_t count = 0; !next.empty() && count < call.limit() && items.size() < mebibyte;
       ++count, next = bus.dead_letters(query)) {
    items.append(count == 0 ? "" : ",") += dead_letter_json(next[0]);
    query.after = next[0].id;
  }
  return list_reply_with(items, {{"has_more", !next.empty()},
                                 {"cursor", next.empty() ? "" : std::to_string(query.after)}});
}

http::Response act_on_bus_dead_letters(const Call& call, Bus& bus, const auto& action) {
  const Fields fields(call.request.body, {"group", "id", "through", "dry_run"});
  DeadLetterQuery query{.subscriber = fields.label("group").value_or(""),
                        .id = fields.number("id", 1, UINT64_MAX),
                        .through = fields.number("through", 0, UINT64_MAX)};
  if (query.subscriber.empty() && !query.id) refuse("give a group or an id");
  if (!fields.flag("dry_run").value_or(false))
    return reply(json::object{{"count", std::invoke(action, bus, query)}});
  std::size_t count = 0;
  query.limit = 32;
  for (auto page = bus.dead_letters(query); !page.empty(); page = bus.dead_letters(query)) {
    count += page.size();
    query.after = page.back().id;
  }
  return reply(json::object{{"count", count}, {"through", query.after}});
}

}  // namespace

std::vector<Route> bus_routes(Bus& bus, Admin* admin) {
  const auto on_key = [&bus](auto action) {
    return [&bus, action](const Call& call) { return act_on_bus_key(call, bus, action); };
  };
  const auto on_dead_letters = [&bus](auto action) {
    return [&bus, action](const Call& call) { return act_on_bus_dead_letters(call, bus, action); };
  };
  constexpr Access access = Access::admin_key;
  return {
      {"GET", "/v1/bus/groups", access,
       [admin](const Call& call) { return list_bus_groups(call, admin); },
       "List the bus's consumer groups, all on one page", "", "BusGroup[]", 200, "limit cursor"},
      {"GET", "/v1/bus/parked-keys", access, handler(list_bus_parked_keys, bus),
       "List a consumer group's parked keys", "", "ParkedKey[]", 200, "group limit cursor"},
      {"POST", "/v1/bus/parked-keys/retry", access, on_key(&Bus::retry_parked_key),
       "Retry a parked key now", "ParkedKeyChoice", "Count"},
      {"POST", "/v1/bus/parked-keys/dead-letter", access, on_key(&Bus::dead_letter_parked_key),
       "Make dead letters of a parked key's events", "ParkedKeyChoice", "Count"},
      {"GET", "/v1/bus/dead-letters", access, handler(list_bus_dead_letters, bus),
       "List the bus's dead letters", "", "BusDeadLetter[]", 200, "group limit cursor"},
      {"POST", "/v1/bus/dead-letters/redrive", access, on_dead_letters(&Bus::redrive),
       "Give dead letters back to their consumer group", "BusDeadLetterChoice", "Count"},
      {"POST", "/v1/bus/dead-letters/purge", access, on_dead_letters(&Bus::purge_dead_letters),
       "Discard dead letters of the bus", "BusDeadLetterChoice", "Count"},
  };
}

}  // namespace busway::service
