#include "bus/catalog/documents.h"
#include "bus/event/event_json.h"
#include "service/api/event_reader.h"
#include "service/api/routes.h"

namespace busway::service {

// It is the key on each POST that decides who may publish, so the handshake refuses nobody.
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

http::Response list_events(const Call& call) {
  EventReader reader(call, call.number("cursor").value_or(call.number("since_seq").value_or(0)));
  const EventReader::Found found =
      reader.read(call.caller, {call.limit(), mebibyte}, deadline_after(2s));
  const bool has_more = reader.has_more();
  json::object rest{{"next_seq", reader.next()},
                    {"has_more", has_more},
                    {"cursor", has_more ? std::to_string(reader.next()) : ""}};
  if (found.gap) rest["gap"] = *found.gap;
  // Written as text, since a JSON document would respell the payloads.
  std::string body = R"({"items":[)";
  for (const EntryPtr& entry : found.entries) {
    if (body.back() != '[') body += ',';
    append_json_envelope(body, entry->event(), entry->seq);
  }
  http::Response response = reply(rest);
  response.body = std::move(body.append("],").append(response.body, 1));
  return response;
}

}  // namespace busway::service
