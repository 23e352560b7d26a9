#include <fmt/core.h>

#include <busway/catalog.h>

#include "base/text.h"
#include "bus/event/json_text.h"
#include "tests/fuzz/target.h"

namespace busway::fuzz {
namespace {

std::string text_for(const FieldSpec& field) {
  if (std::string_view choices = field.one_of; !choices.empty()) {
    return std::string(take_until(choices, ' '));
  }
  switch (field.format) {
    case TextFormat::uuid: return "01900000-0000-7000-8000-000000000001";
    case TextFormat::sha256: return std::string(64, 'a');  // NOLINT(*-braced-init-list)
    case TextFormat::base64: return "QQ==";
    case TextFormat::code: return "a.b";
    default: return R"(\"é\n)";
  }
}

std::string payload_for(const PayloadSpec& spec) {  // NOLINT(misc-no-recursion)
  std::string json = "{";
  for (const FieldSpec& field : spec.fields) {
    append_json_key(json, field.name);
    switch (field.kind) {
      case FieldKind::text: json += '"' + text_for(field) + '"'; break;
      case FieldKind::integer: append_json_integer(json, field.min.value_or(-12)); break;
      case FieldKind::boolean: json += "true"; break;
      case FieldKind::time: json += R"("2026-06-01T12:00:00.5Z")"; break;
      case FieldKind::text_list: json += R"(["a","b"])"; break;
      case FieldKind::text_map: json += R"({"k":"v"})"; break;
      case FieldKind::object: json += payload_for(*field.object); break;
    }
  }
  return json + '}';
}

}  // namespace

std::vector<Event> seed_events() {
  const Time time(1'780'000'000, 5);
  const TextMap metadata{{"traceparent", "00-ab"}, {"Other key", "%20"}};
  std::vector<Event> events{
      Event({"i", "order.paid", "acme", "/shop", time, "order.7", "sales", "a\nb", 2, metadata},
            Json{R"({"a":[1,-0.5e3,null,true,"\u00e9\ud83d\ude00"],"b":{}})"}),
      Event({.id = "i", .time = time, .subject = "untyped"}, Bytes{"image/png", "\x89PNG"}),
      Event({.id = "i", .type = "note", .time = time}, Bytes{"text/plain", "hello"})};
  for (const ChannelSpec& channel : catalog()) {
    events.emplace_back(Envelope{.id = "i", .type = channel.name, .time = time},
                        Json{payload_for(*channel.payload)});
  }
  return events;
}

}  // namespace busway::fuzz
