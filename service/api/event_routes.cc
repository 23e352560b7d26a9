#include "bus/catalog/documents.h"
#include "bus/encoding/json_envelope.h"
#include "service/api/event_reader.h"
#include "service/api/routes.h"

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

http::Response list_events(const Call& call, TenantLogs& logs) {
  EventReader reader(call, logs,
                     call.number("cursor").value_or(call.number("since_seq").value_or(0)));
  const EventReader::Found found =
      reader.read(call.caller, {call.limit(), mebibyte}, deadline_after(2s));
  const bool has_more = reader.has_more();
  json::object rest{{"next_seq", reader.next()},
                    {"has_more", has_more},
                    {"cursor", has_more ? std::to_string(reader.next()) : ""}};
  if (found.gap) rest["gap"] = *found.gap;
  // The items are written as text, since a JSON library would change the payloads' formatting and
  // numbers.
  std::string body = R"({"items":[)";
  for (const EntryPtr& entry : found.entries) {
    if (body.back() != '[') body += ',';
    const std::optional<Event> readable = call.tenant().with_json_payload(entry->event());
    append_json_envelope(body, readable ? *readable : entry->event(), entry->seq);
  }
  http::Response response = reply(rest);
  response.body = std::move(body.append("],").append(response.body, 1));
  return response;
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
       "Read the log from since_seq, inclusive", "", "EventPage", 200,
       "since_seq type limit cursor"},
  };
}

}  // namespace busway::service
