#include <fmt/format.h>

#include "bus/catalog/channel_name.h"
#include "bus/event/json_text.h"
#include "service/api/routes.h"
#include "service/config/config_cache.h"

namespace busway::service {
namespace {

using Version = stored::Type::Version;

constexpr std::array<std::string_view, 4> compatibility_names{"backward", "forward", "full",
                                                              "none"};
constexpr std::size_t max_type_bytes = 900 * 1024;

// The schema is copied in as text, since a JSON library would reformat its numbers.
std::string describe_schema(const stored::Type& type, const Version& version) {
  std::string text =
      json::serialize(json::object{{"id", fmt::format("{}/{}", type.type(), version.version())},
                                   {"type", type.type()},
                                   {"version", version.version()},
                                   {"required", text_list(version.required())},
                                   {"description", version.description()},
                                   {"compatibility", compatibility_names.at(type.compatibility())},
                                   {"least_role", role_names.at(type.least_role())},
                                   {"durable", type.durable()},
                                   {"message", version.message()},
                                   {"descriptor_set", base64_encode(version.descriptor_set())}});
  text.pop_back();
  append_json_key(text, "json_schema") +=
      version.json_schema().empty() ? "null" : version.json_schema();
  append_json_key(text, "documents") += '{';
  for (const auto& [name, document] :
       TextMap(version.documents().begin(), version.documents().end())) {
    if (text.back() != '{') text += ',';
    append_json_string(text, name);
    (text += ':') += document;
  }
  return text + "}}";
}

http::Response schema_reply(const stored::Type& type, int index, int status = 200) {
  http::Response response = reply(nullptr, status);
  response.body = describe_schema(type, type.versions(index));
  return response;
}

http::Response schema_list_reply(const std::vector<std::string>& items,
                                 const std::string& cursor = {}) {
  http::Response response = list_reply({}, cursor);
  response.body.insert(response.body.find("[]") + 1, fmt::to_string(fmt::join(items, ",")));
  return response;
}

// A schema is taken from the object around it as text, so that its numbers stay as they were
// written.
std::string schema_text(const json::value* value, std::string_view object, std::string_view key) {
  if (value == nullptr) return {};
  if (value->is_string()) return std::string(value->get_string());
  return json_member_text("the body", without_byte_order_mark(object), key);
}

TextMap documents_in(const Fields& fields, std::string_view body) {
  constexpr std::size_t max_documents = 256;
  const json::value* value = fields.find("documents");
  if (value == nullptr) return {};
  if (!value->is_object() || value->get_object().size() > max_documents)
    refuse("documents must be an object with up to {} schemas", max_documents);
  const std::string object = schema_text(value, body, "documents");
  TextMap documents;
  for (const auto& [name, document] : value->get_object())
    documents.emplace(name, schema_text(&document, object, name));
  return documents;
}

std::string descriptor_set_in(const Fields& fields) {
  const auto bytes = base64_decode(fields.label("descriptor_set", max_settings_bytes).value_or(""));
  if (!bytes) refuse("descriptor_set must be in base64");
  return *bytes;
}

Schema schema_in(const Fields& fields, std::string_view body) {
  fields.require("type");
  const json::value* description = fields.find("description");
  if (description != nullptr && !description->is_string()) refuse("description must be a string");
  return {*fields.label("type", max_channel_bytes),
          static_cast<std::uint32_t>(fields.number("version", 1, UINT32_MAX).value_or(1)),
          fields.labels("required").value_or(std::vector<std::string>()),
          schema_text(fields.find("json_schema"), body, "json_schema"),
          description == nullptr ? "" : std::string(description->get_string()),
          documents_in(fields, body),
          descriptor_set_in(fields),
          fields.label("message", 1024).value_or("")};
}

void apply_settings(const Caller& caller, const Fields& fields, stored::Type& type) {
  const std::uint32_t least_role =
      fields.choice("least_role", role_names).value_or(type.least_role());
  const std::uint32_t compatibility =
      fields.choice("compatibility", compatibility_names).value_or(type.compatibility());
  const bool durable = fields.flag("durable").value_or(type.durable());
  if (least_role != type.least_role()) {
    require_role(caller,
                 std::max({Role::admin, static_cast<Role>(least_role),
                           static_cast<Role>(type.least_role())}),
                 "that least_role");
  }
  type.set_least_role(least_role);
  type.set_compatibility(compatibility);
  type.set_durable(durable);
}

// Returns false if the version was registered already.
bool add_version(stored::Type& type, const Schema& schema) {
  TypeRules rules(type);
  rules.registry.configure(type.type(),
                           {.compatibility = static_cast<Compatibility>(type.compatibility())});
  if (!rules.registry.add(schema)) return false;
  const Schema added = *rules.registry.find(schema.type, schema.version);
  Version& version = *type.add_versions();
  version.set_version(added.version);
  version.mutable_required()->Add(added.required.begin(), added.required.end());
  version.set_json_schema(added.json_schema);
  version.set_description(added.description);
  version.mutable_documents()->insert(added.documents.begin(), added.documents.end());
  version.set_descriptor_set(added.descriptor_set);
  version.set_message(added.message);
  std::sort(type.mutable_versions()->begin(), type.mutable_versions()->end(),
            [](const Version& a, const Version& b) { return a.version() < b.version(); });
  if (type.ByteSizeLong() > max_type_bytes)
    fail(ErrorCode::too_large, "a channel's schemas may take 900 KiB together");
  return true;
}

int index_of(const stored::Type& type, std::string_view version) {
  for (int i = 0; i < type.versions_size(); ++i) {
    if (std::to_string(type.versions(i).version()) == version) return i;
  }
  fail(ErrorCode::not_found, "{} has no version {}", type.type(), quote(version));
}

http::Response post_schema(const Call& call, ConfigCache& config) {
  const Fields fields(call.request.body,
                      {"type", "version", "required", "json_schema", "documents", "descriptor_set",
                       "message", "description", "compatibility", "least_role", "durable"});
  const Schema schema = schema_in(fields, call.request.body);
  require_capacity(call.tenant(),
                   call.tenant().types.size() - call.tenant().types.count(schema.type), 10'000,
                   "channels with schemas");
  stored::Type type;
  bool is_new = false;
  config.update(call.tenant().key_of_type(schema.type), [&](const std::string& present) {
    type = decode_or_default<stored::Type>(present);
    type.set_type(schema.type);
    require_role(call.caller, static_cast<Role>(type.least_role()), "changing that schema");
    apply_settings(call.caller, fields, type);
    is_new = add_version(type, schema);
    return encode_record(type);
  });
  config.wait_for_other_nodes();
  return schema_reply(type, index_of(type, std::to_string(schema.version)), is_new ? 201 : 200);
}

http::Response list_schemas(const Call& call) {
  const std::string only = call.text("type");
  const std::string cursor = call.text("cursor");
  std::string_view after_type = cursor;
  const auto after_version = parse_number<std::uint32_t>(take_until(after_type, '/')).value_or(0);
  std::vector<std::string> items;
  std::string last;
  const ById<TypeRules>& types = call.tenant().types;
  for (auto next = types.lower_bound(after_type); next != types.end(); ++next) {
    const auto& [name, type] = *next;
    for (const Version& version : type->record.versions()) {
      if ((!only.empty() && name != only) ||
          (name == after_type && version.version() <= after_version))
        continue;
      if (items.size() == call.limit()) return schema_list_reply(items, last);
      items.push_back(describe_schema(type->record, version));
      last = fmt::format("{}/{}", version.version(), name);
    }
  }
  return schema_list_reply(items);
}

http::Response get_schema(const Call& call) {
  const stored::Type& type = require_in(call.tenant().types, "schema for", call.path[0]).record;
  return schema_reply(
      type, call.path.size() > 1 ? index_of(type, call.path[1]) : type.versions_size() - 1);
}

http::Response remove_schema(const Call& call, ConfigCache& config) {
  config.update(call.tenant().key_of_type(call.path[0]), [&](const std::string& present) {
    if (present.empty())
      fail(ErrorCode::not_found, "there is no schema for {}", quote(call.path[0]));
    auto type = decode<stored::Type>(present);
    require_role(call.caller, static_cast<Role>(type.least_role()), "deleting that schema");
    if (call.path.size() == 1) return std::string();
    type.mutable_versions()->DeleteSubrange(index_of(type, call.path[1]), 1);
    if (!type.versions().empty()) return encode_record(type);
    if (type.least_role() != 0 || type.durable()) {
      fail(ErrorCode::conflict,
           "the channel's least_role and durable would go with its last version; add another "
           "first, or delete without a version");
    }
    return std::string();
  });
  config.wait_for_other_nodes();
  return {204};
}

}  // namespace

std::vector<Route> schema_routes(ConfigCache& config) {
  using enum Access;
  return {
      {"POST", "/v1/m/eventing/schemas", editor, handler(post_schema, config),
       "Register a version of a channel's schema; 200 when it was there already", "Schema",
       "Schema", 201},
      {"GET", "/v1/m/eventing/schemas", viewer, list_schemas, "List the schemas", "", "Schema[]",
       200, "type limit cursor"},
      {"GET", "/v1/m/eventing/schemas/{type}", viewer, get_schema, "Read a channel's latest schema",
       "", "Schema"},
      {"GET", "/v1/m/eventing/schemas/{type}/{version}", viewer, get_schema, "Read one version", "",
       "Schema"},
      {"DELETE", "/v1/m/eventing/schemas/{type}", admin, handler(remove_schema, config),
       "Delete a channel's schemas and settings", "", "", 204},
      {"DELETE", "/v1/m/eventing/schemas/{type}/{version}", admin, handler(remove_schema, config),
       "Delete one version", "", "", 204},
  };
}

}  // namespace busway::service
