#include "base/pattern.h"
#include "bus/catalog/documents.h"
#include "bus/encoding/json_envelope.h"
#include "service/api/event_search.h"
#include "service/api/routes.h"
#include "service/api/visibility.h"

namespace busway::service {
namespace {

// The key on each POST decides who may publish, so the handshake refuses nobody.
http::Response allow_webhooks(const Call& /*call*/) {
  http::Response response = reply(json::object{{"status", "ok"}});
  response.headers.insert(
      response.headers.end(),
      {{"Allow", "POST, OPTIONS"}, {"WebHook-Allowed-Origin", "*"}, {"WebHook-Allowed-Rate", "*"}});
  return response;
}

http::Response list_event_types(const Call& call) {
  const std::span<const ChannelSpec> channels = catalog();
  json::array items;
  std::size_t next = call.number("cursor").value_or(0);
  for (; next < channels.size() && items.size() < call.limit(); ++next)
    items.push_back(describe_channel(channels[next], /*with_schema=*/true));
  return list_reply(std::move(items), next < channels.size() ? std::to_string(next) : "");
}

// Tells the caller that an empty result may not mean that there are no such events.
void note_hidden_events(const Caller& caller, const EventFilter& filter, json::object& page) {
  if (may_miss_events(caller, filter.channels)) page["restricted"] = true;
  json::array unreadable;
  for (const std::string& channel : filter.channels) {
    if (!has_wildcard(channel) &&
        check_access(*caller.tenant, caller.role, {channel, ""}) != AccessDecision::allowed)
      unreadable.emplace_back(channel);
  }
  if (!unreadable.empty()) page["unreadable_types"] = std::move(unreadable);
}

EventSearch search_for(const Call& call, const EventFilter& filter, TenantLogs& logs) {
  const std::shared_ptr<EventLog> log = logs.of(call.tenant());
  const std::uint64_t before = call.number("before_seq").value_or(0);
  EventSearch search(log, filter, first_seq_to_read(*log, call.number("since_seq").value_or(0)),
                     before == 0 ? UINT64_MAX : before);
  if (const auto since = call.time("since_time"))
    search.from = std::max(search.from, log->first_logged_since(*since));
  if (const auto until = call.time("until_time"))
    search.end = std::min(search.end, log->first_logged_since(*until + 1));
  return search;
}

http::Response list_events(const Call& call, TenantLogs& logs) {
  const EventFilter filter(call);
  EventSearch search = search_for(call, filter, logs);
  // Only a forward search can use the store's means of finding an ID.
  const bool is_backward = call.number("before_seq") && filter.id.empty();
  if (const auto cursor = call.number("cursor"); cursor && is_backward) {
    search.end = *cursor;
  } else if (cursor) {
    search.from = first_seq_to_read(search.event_log(), cursor);
  }
  const PageSize size{call.limit(), mebibyte};
  const Deadline deadline = deadline_after(time_to_search);
  const EventSearch::Found found = is_backward ? search.read_backward(call.caller, size, deadline)
                                               : search.read_forward(call.caller, size, deadline);
  const bool has_more = search.has_more();
  const std::uint64_t next = is_backward ? search.end : search.from;
  const LogStats log = search.event_log().stats();
  json::object rest{{"next_seq", next},
                    {"has_more", has_more},
                    {"cursor", has_more ? std::to_string(next) : ""},
                    {"log", json::object{{"first_seq", log.first}, {"last_seq", log.last}}}};
  if (found.gap) rest["gap"] = *found.gap;
  note_hidden_events(call.caller, filter, rest);
  // The items are written as text, since a JSON library would change the payloads' formatting and
  // numbers.
  std::string items;
  for (const EntryPtr& entry : found.entries) {
    if (!items.empty()) items += ',';
    const std::optional<Event> readable = call.tenant().with_json_payload(entry->event());
    append_json_envelope(items, readable ? *readable : entry->event(), entry->seq);
  }
  return list_reply_with(items, rest);
}

}  // namespace

std::vector<Route> event_routes(TenantLogs& logs) {
  using enum Access;
  return {
      {"OPTIONS", "/v1/events", anyone, allow_webhooks,
       "The CloudEvents webhook handshake, which allows every origin and rate", "", "Probe"},
      {"GET", "/v1/m/eventing/event-types", viewer, list_event_types,
       "The catalog of built-in channels", "", "EventType[]", 200, "limit cursor"},
      {"GET", "/v1/m/eventing/events", viewer, handler(list_events, logs),
       "Search the log from since_seq, inclusive; with before_seq, newest first", "", "EventPage",
       200, "since_seq before_seq since_time until_time id subject type limit cursor"},
  };
}

}  // namespace busway::service
