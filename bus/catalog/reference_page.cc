#include <fmt/format.h>

#include <vector>

#include "base/text.h"
#include "bus/catalog/documents.h"

namespace busway {
namespace {

std::string_view kind_of(const FieldSpec& field) {
  switch (field.kind) {
    case FieldKind::integer: return "integer";
    case FieldKind::boolean: return "boolean";
    case FieldKind::time: return "time";
    case FieldKind::text_list: return "list of strings";
    case FieldKind::text_map: return "map of strings";
    case FieldKind::object: return field.object->name;
    case FieldKind::text: break;
  }
  switch (field.format) {
    case TextFormat::uuid: return "UUID";
    case TextFormat::sha256: return "SHA-256 in lower-case hex";
    case TextFormat::base64: return "base64";
    case TextFormat::code: return "code: `[a-z0-9][a-z0-9._-]*`";
    case TextFormat::any_text: break;
  }
  return "string";
}

std::string listed(std::string_view words) {
  return fmt::format("`{}`", fmt::join(split(words, ' '), "`, `"));
}

std::string link_to(const PayloadSpec& payload) {
  return fmt::format("[{}](#{})", payload.name, lower_case(payload.name));
}

std::string section_of(const PayloadSpec& payload) {
  std::string text = fmt::format("\n### {}\n\n{}{}\n\n| Field | Rule | Meaning |\n|---|---|---|\n",
                                 payload.name, payload.meaning, payload.closed ? " Closed." : "");
  for (const FieldSpec& field : payload.fields) {
    text += fmt::format("| `{}` | {} | {} |\n", field.name, describe_rules(field), field.meaning);
  }
  return text;
}

constexpr std::string_view introduction = R"(# The catalog

`busway catalog --markdown` writes this page from `bus/proto/busway/catalog.proto`.

You may publish on any channel of your own. The 39 channels on this page are built in. Busway checks
their payloads when they are published, whatever their `Version`.

- *Typed* channels travel on the bus as Protocol Buffers, and *json* channels as JSON. The bus refuses
  *durable* channels and every other `work.*` name; send those to the service's intake.
- A *stable* channel keeps its shape for 24 months after a deprecation notice, and a *beta* channel
  for 12 months. A beta payload may gain fields, but never loses one without notice.
- An optional field may be absent, `null` or empty. The time `0001-01-01T00:00:00Z` means unset. A
  required number may be 0, but a required string may not be empty. Integers have 64 bits.
- Publishing a *closed* payload fails if it has unknown fields. Readers always tolerate them.
- An event's *natural key* identifies the fact that it states. It consists of the tenant, the channel
  and the fields marked *key*. If no field is marked, the event's ID takes their place.
- Each payload is a struct of the same name in `<busway/payloads.h>`, with its fields in snake case.

## Channels

| Channel | Payload | Transport | Stability | Permission to receive | Meaning |
|---|---|---|---|---|---|
)";

}  // namespace

std::string_view name_of(Transport transport) {
  if (transport == Transport::durable) return "durable";
  return transport == Transport::typed ? "typed" : "json";
}

std::string describe_rules(const FieldSpec& field) {
  std::string text = fmt::format("{}{}", field.optional ? "optional " : "", kind_of(field));
  if (!field.one_of.empty()) text += ": " + listed(field.one_of);
  if (!field.such_as.empty()) text += ", such as " + listed(field.such_as);
  if (field.min && field.kind == FieldKind::boolean) {
    text += ": `true`";
  } else if (field.min && field.max) {
    text += field.min == field.max ? fmt::format(": {}", *field.min)
                                   : fmt::format(" from {} to {}", *field.min, *field.max);
  } else if (field.min) {
    text += fmt::format(", at least {}", *field.min);
  }
  if (field.max_bytes > 0) text += fmt::format(", at most {} bytes", field.max_bytes);
  if (!field.same_as.empty()) text += ", equal to " + listed(field.same_as);
  return field.key ? text + "; *key*" : text;
}

std::string catalog_reference() {
  std::string page(introduction);
  std::vector<const PayloadSpec*> payloads;
  const auto mention = [&](const PayloadSpec* payload) {
    if (payload != nullptr && std::ranges::count(payloads, payload) == 0)
      payloads.push_back(payload);
  };
  for (const ChannelSpec& channel : catalog()) {
    mention(channel.payload);
    mention(channel.other_payload);
    page += fmt::format(
        "| `{}` | {}{} | {} | {} | `{}`{} | {} |\n", channel.name, link_to(*channel.payload),
        channel.other_payload == nullptr ? "" : " or " + link_to(*channel.other_payload),
        name_of(channel.transport), channel.stable ? "stable" : "beta", channel.permission,
        channel.editors_only ? " (editor and up)" : "", channel.summary);
  }
  page += "\n## Payloads\n";
  // The loop appends nested objects to the list as it meets them.
  for (std::size_t i = 0; i < payloads.size(); ++i) {  // NOLINT(modernize-loop-convert)
    page += section_of(*payloads[i]);
    for (const FieldSpec& field : payloads[i]->fields) mention(field.object);
  }
  return page;
}

}  // namespace busway
