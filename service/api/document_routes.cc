#include "bus/catalog/documents.h"
#include "service/api/routes.h"
#include "service/common/embedded_file.h"

namespace busway::service {
namespace {

json::value one(std::string_view key, json::value value) {
  json::object object;
  object[key] = std::move(value);
  return object;
}

json::value schema_named(std::string_view name) {
  const bool is_list = name.ends_with("[]");
  json::value reference = one(
      "$ref", json::string(fmt::format("#/components/schemas/{}", name.substr(0, name.find('[')))));
  if (!is_list) return reference;
  const json::object items{{"type", "array"}, {"items", reference}};
  return one("allOf", json::array{one("$ref", "#/components/schemas/List"),
                                  one("properties", one("items", items))});
}

json::value content_of(std::string_view schema) {
  return one("application/json", one("schema", schema_named(schema)));
}

json::array parameters_of(const Route& route) {
  json::array list;
  const auto add = [&](std::string_view name, std::string_view location) {
    const bool is_number = name == "limit" || name.ends_with("_seq") || name == "version";
    list.push_back(json::object{{"name", name},
                                {"in", location},
                                {"required", location == "path"},
                                {"schema", one("type", is_number ? "integer" : "string")}});
  };
  for (const std::string_view segment : split(route.path, '/')) {
    if (segment.starts_with('{')) add(segment.substr(1, segment.size() - 2), "path");
  }
  for (std::string_view names = route.parameters; !names.empty();)
    add(take_until(names, ' '), "query");
  if (route.access < Access::admin_key) add("X-Olivares-Tenant", "header");
  return list;
}

json::object operation_of(const Route& route) {
  json::object success{{"description", "Success"}};
  if (!route.response_schema.empty()) {
    success["content"] = content_of(route.response_schema);
  } else if (route.status != 204) {
    success["content"] = one(route.path.ends_with("/stream") ? "text/event-stream" : "text/plain",
                             one("schema", one("type", "string")));
  }
  json::object operation{{"summary", route.summary}, {"parameters", parameters_of(route)}};
  if (route.access == Access::anyone) {
    operation["security"] = json::array();
  } else {
    operation["x-least-role"] =
        route.access == Access::admin_key ? "admin-key" : name_of(static_cast<Role>(route.access));
  }
  if (!route.request_schema.empty())
    operation["requestBody"] = one("content", content_of(route.request_schema));
  operation["responses"] = json::object{
      {std::to_string(route.status), success},
      {"default", json::object{{"description", "A refusal"}, {"content", content_of("Error")}}}};
  if (route.method == "POST" && route.path.ends_with("/schemas"))
    operation["responses"].as_object()["200"] = success;
  return operation;
}

http::Response get_openapi(const Call& /*call*/, const std::vector<Route>& routes) {
#include "service/api/api_embedded.h"
  json::object document = json::parse(files[0].content).as_object();
  document["info"].as_object()["version"] = BUSWAY_VERSION;
  json::object& paths = document["paths"].emplace_object();
  for (const Route& route : routes) {
    paths.emplace(route.path, json::object()).first->value().as_object()[lower_case(route.method)] =
        operation_of(route);
  }
  return reply(document);
}

http::Response get_asyncapi(const Call& /*call*/) { return reply(asyncapi_document()); }

}  // namespace

std::vector<Route> document_routes(const std::vector<Route>& routes) {
  using enum Access;
  return {
      {"GET", "/openapi.json", anyone, handler(get_openapi, routes), "This description", "",
       "Document"},
      {"GET", "/asyncapi.json", anyone, get_asyncapi, "The built-in channels, as AsyncAPI 3.0", "",
       "Document"},
  };
}

}  // namespace busway::service
