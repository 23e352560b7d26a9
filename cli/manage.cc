// A service's tenants, keys and schemas.

#include <fmt/format.h>

#include "base/text.h"
#include "cli/output.h"
#include "cli/remote.h"
#include "cli/schema_output.h"
#include "cli/service_commands.h"

namespace busway::cli {
namespace {

std::string schema_path(const Order& order) {
  const json::value* version = order.fields.if_contains("version");
  return fmt::format("{}/schemas/{}{}", module_path, http::percent_encode(order.subject),
                     version == nullptr ? "" : '/' + cell(*version));
}

}  // namespace

void list_tenants(const Order& order) {
  print_items(Remote(order.target).list("/v1/tenants"), {"name", "created_at"}, order.manner);
}

void create_tenant(const Order& order) {
  print_item(Remote(order.target).call("POST", "/v1/tenants", {{"name", order.subject}}),
             order.manner);
}

void delete_tenant(const Order& order) {
  Remote remote(order.target);
  if (!order.manner.yes) {
    remote.client.settings.tenant = order.subject;
    const json::value status = remote.call("GET", "/v1/status");
    const auto seq = [&](const char* name) {
      return status.at("log").at(name).to_number<std::uint64_t>();
    };
    confirm(fmt::format("Erase {}, with {} and {}, for good?", quote(order.subject),
                        counted(seq("last_seq") + 1 - seq("first_seq"), "event"),
                        counted(status.at("subscriptions").as_array().size(), "subscription")));
  }
  remote.call("DELETE", "/v1/tenants/" + http::percent_encode(order.subject));
}

void list_keys(const Order& order) {
  print_items(Remote(order.target).list("/v1/keys"), {"id", "tenant", "role", "name", "channels"},
              order.manner);
}

void create_key(const Order& order) {
  const json::value key = Remote(order.target).call("POST", "/v1/keys", order.fields);
  if (order.manner.json) {
    print_json(key);
    return;
  }
  fmt::print(stderr, "made the key {}, which is shown only now\n", cell(key.at("id")));
  write_out(cell(key.at("key")) + '\n');
}

void delete_key(const Order& order) {
  Remote(order.target).call("DELETE", "/v1/keys/" + http::percent_encode(order.subject));
}

void reseal(const Order& order) {
  print_item(Remote(order.target).call("POST", "/v1/reseal"), order.manner);
}

void list_schemas(const Order& order) {
  if (order.manner.json) {
    print_schemas_as_json(Remote(order.target));
    return;
  }
  print_items(Remote(order.target).list(module_path + "/schemas"),
              {"type", "version", "compatibility", "least_role", "durable", "required"},
              order.manner);
}

void add_schema(const Order& order) {
  json::object schema = order.fields;
  schema["type"] = order.subject;
  print_schema(Remote(order.target),
               {"POST", module_path + "/schemas", {}, json::serialize(schema)}, order.manner);
}

void show_schema(const Order& order) {
  print_schema(Remote(order.target), {"GET", schema_path(order)}, order.manner);
}

void delete_schema(const Order& order) { Remote(order.target).call("DELETE", schema_path(order)); }

}  // namespace busway::cli
