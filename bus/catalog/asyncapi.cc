#include <boost/json.hpp>
#include <fmt/format.h>

#include "base/text.h"
#include "bus/catalog/documents.h"

// The catalog nests objects only one level deep, which bounds the recursion.
// NOLINTBEGIN(misc-no-recursion)
namespace busway {
namespace {

namespace json = boost::json;

json::object of_type(const char* type) {
  json::object schema;
  schema["type"] = type;
  return schema;
}

json::object reference(const std::string& path) {
  json::object pointer;
  pointer["$ref"] = path;
  return pointer;
}

json::array words(std::string_view text) {
  json::array list;
  for (const std::string_view word : split(text, ' ')) list.emplace_back(word);
  return list;
}

json::object text_schema(const FieldSpec& field) {
  json::object schema = of_type("string");
  schema["minLength"] = 1;
  if (!field.one_of.empty()) schema["enum"] = words(field.one_of);
  if (!field.such_as.empty()) schema["examples"] = words(field.such_as);
  if (field.max_bytes > 0) schema["maxLength"] = field.max_bytes;
  switch (field.format) {
    case TextFormat::uuid: schema["format"] = "uuid"; break;
    case TextFormat::sha256: schema["pattern"] = "^[0-9a-f]{64}$"; break;
    case TextFormat::base64: schema["contentEncoding"] = "base64"; break;
    case TextFormat::code: schema["pattern"] = "^[a-z0-9][a-z0-9._-]*$"; break;
    case TextFormat::any_text: break;
  }
  return schema;
}

json::object payload_schema(const PayloadSpec& payload);

json::object value_schema(const FieldSpec& field) {
  json::object schema;
  switch (field.kind) {
    case FieldKind::text: return text_schema(field);
    case FieldKind::object: return payload_schema(*field.object);
    case FieldKind::time: return {{"type", "string"}, {"format", "date-time"}};
    case FieldKind::text_list: return {{"type", "array"}, {"items", of_type("string")}};
    case FieldKind::text_map:
      return {{"type", "object"}, {"additionalProperties", of_type("string")}};
    case FieldKind::boolean:
      schema = of_type("boolean");
      if (field.min) schema["const"] = true;
      break;
    case FieldKind::integer:
      schema = {{"type", "integer"}, {"format", "int64"}};
      if (field.min) schema["minimum"] = *field.min;
      if (field.max) schema["maximum"] = *field.max;
  }
  return schema;
}

json::object payload_schema(const PayloadSpec& payload) {
  json::object properties;
  json::array required;
  json::array key;
  for (const FieldSpec& field : payload.fields) {
    json::object schema;
    if (field.optional) {
      json::object blank;
      blank["enum"] = json::array{nullptr, ""};
      schema["anyOf"] = json::array{value_schema(field), blank};
    } else {
      schema = value_schema(field);
      required.emplace_back(field.name);
    }
    schema["description"] = field.meaning;
    properties[field.name] = std::move(schema);
    if (field.key) key.emplace_back(field.name);
  }
  json::object schema{{"title", payload.name},    {"description", payload.meaning},
                      {"type", "object"},         {"required", required},
                      {"properties", properties}, {"additionalProperties", !payload.closed}};
  if (!key.empty()) schema["x-natural-key"] = key;
  return schema;
}

template <class Function>
json::object one_of_payloads(const ChannelSpec& channel, Function schema_of) {
  if (channel.other_payload == nullptr) return schema_of(*channel.payload);
  json::object either;
  either["oneOf"] = json::array{schema_of(*channel.payload), schema_of(*channel.other_payload)};
  return either;
}

constexpr std::string_view skeleton = R"({
  "asyncapi": "3.0.0",
  "id": "urn:busway:catalog",
  "info": {
    "title": "Busway",
    "version": ")" BUSWAY_VERSION R"(",
    "description": "The built-in channels. Delivery is at least once. Messages are shown as JSON envelopes."
  },
  "defaultContentType": "application/json",
  "servers": {
    "inproc": {"host": "localhost", "protocol": "inproc", "description": "The bus within one process: inproc://"},
    "jetstream": {
      "host": "{host}",
      "protocol": "nats",
      "description": "The bus over NATS JetStream. A channel's subject is <namespace>.events.<address>. Any client may publish a JSON envelope or a CloudEvent there; Busway itself publishes Protocol Buffers frames (busway.v1.Frame).",
      "variables": {"host": {"default": "localhost:4222"}}
    }
  },
  "channels": {},
  "operations": {},
  "components": {
    "messages": {},
    "schemas": {
      "Envelope": {
        "type": "object",
        "additionalProperties": false,
        "properties": {
          "ID": {"type": "string", "maxLength": 200, "description": "A UUIDv7 unless the publisher gives one."},
          "Type": {"type": "string", "maxLength": 200, "description": "The channel."},
          "Tenant": {"type": "string", "maxLength": 64, "default": "default"},
          "Source": {"type": "string", "description": "The component that emitted the event."},
          "Time": {"type": "string", "format": "date-time", "description": "When the fact happened."},
          "Seq": {"type": "integer", "description": "The tenant's cursor, on the way out of the service."},
          "Payload": {"description": "The fact."},
          "ContentType": {"type": "string", "description": "Left out for JSON. Otherwise Payload is base64."},
          "Subject": {"type": "string"},
          "Category": {"type": "string"},
          "Summary": {"type": "string"},
          "Version": {"type": "integer", "minimum": 1, "default": 1, "description": "The schema version."},
          "Metadata": {"type": "object", "additionalProperties": {"type": "string"}}
        }
      }
    }
  }
})";

void add_channel(json::object& document, const ChannelSpec& channel) {
  const std::string name(channel.name);
  const bool is_durable = channel.transport == Transport::durable;
  json::object& components = document["components"].as_object();
  json::object type;
  type["const"] = name;
  const json::object payload = one_of_payloads(channel, [&](const PayloadSpec& spec) {
    components["schemas"].as_object()[spec.name] = payload_schema(spec);
    return reference(fmt::format("#/components/schemas/{}", spec.name));
  });
  json::object envelope;
  envelope["allOf"] = json::array{
      reference("#/components/schemas/Envelope"),
      json::object{{"type", "object"},
                   {"required", words(is_durable ? "ID Type Time Payload" : "Type Payload")},
                   {"properties", json::object{{"Type", type}, {"Payload", payload}}}}};
  components["messages"].as_object()[name] =
      json::object{{"name", name}, {"summary", channel.summary}, {"payload", envelope}};

  json::object messages;
  messages[name] = reference("#/components/messages/" + name);
  document["channels"].as_object()[name] = json::object{
      {"address", name},
      {"description",
       fmt::format(
           "{}{}", channel.summary,
           is_durable
               ? " It enters only through the service's intake, and never travels on the bus."
               : "")},
      {"messages", messages},
      {"x-transport", name_of(channel.transport)},
      {"x-stability", channel.stable ? "stable" : "beta"},
      {"x-permission", channel.permission}};
  document["operations"].as_object()["receive." + name] =
      json::object{{"action", "receive"}, {"channel", reference("#/channels/" + name)}};
}

}  // namespace

json::value describe_channel(const ChannelSpec& channel, bool with_schema) {
  json::array payloads;
  for (const PayloadSpec* payload : {channel.payload, channel.other_payload}) {
    if (payload != nullptr) payloads.emplace_back(payload->name);
  }
  json::object description{{"type", channel.name},
                           {"payloads", payloads},
                           {"transport", name_of(channel.transport)},
                           {"stability", channel.stable ? "stable" : "beta"},
                           {"permission", channel.permission},
                           {"least_role", channel.editors_only ? "editor" : "viewer"},
                           {"summary", channel.summary}};
  if (with_schema) description["schema"] = one_of_payloads(channel, payload_schema);
  return description;
}

json::value asyncapi_document() {
  json::value document = json::parse(skeleton);
  for (const ChannelSpec& channel : catalog()) add_channel(document.as_object(), channel);
  return document;
}

}  // namespace busway
// NOLINTEND(misc-no-recursion)
