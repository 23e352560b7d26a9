// Tenants, keys and policies.

#include "base/pattern.h"
#include "bus/catalog/channel_name.h"
#include "service/api/routes.h"
#include "service/log/tenant_manager.h"

namespace busway::service {
namespace {

json::value describe_tenant(const stored::Tenant& tenant) {
  return json::object{{"name", tenant.name()}, {"created_at", time_json(tenant.created())}};
}

json::object describe_key(const Tenant& tenant, const stored::Key& key) {
  return {{"id", key.id()},
          {"name", key.name()},
          {"tenant", tenant.name},
          {"role", name_of(role_of(key))},
          {"channels", text_list(key.channels())},
          {"subscription", key.subscription()},
          {"created_at", time_json(key.created())}};
}

json::value describe_policy(const stored::Policy& policy) {
  return json::object{{"id", policy.id()},
                      {"name", policy.name()},
                      {"effect", "deny"},
                      {"permission", policy.permission()},
                      {"role", policy.role()},
                      {"channel", policy.channel()},
                      {"source", policy.source()},
                      {"subscription", policy.subscription()},
                      {"created_at", time_json(policy.created())}};
}

const Tenant& tenant_for_keys(const Call& call, const std::string& name) {
  if (name.empty() || name == call.tenant().name) return call.tenant();
  if (call.caller.key != nullptr) forbid("the key is not of the tenant {}", quote(name));
  return call.caller.snapshot->require(name);
}

// A key that is restricted to some channels must not create a key that is less restricted.
void require_no_wider(const Caller& caller, const stored::Key& key) {
  if (caller.key == nullptr || caller.key->channels().empty() || role_of(key) == Role::viewer ||
      !key.subscription().empty())
    return;
  const auto is_covered = [&](const std::string& narrow) {
    return std::ranges::any_of(caller.key->channels(),
                               [&](const std::string& wide) { return covers(wide, narrow); });
  };
  if (key.channels().empty() || !std::ranges::all_of(key.channels(), is_covered))
    forbid("channels must be among those of the key that asks");
}

void check_permission(const std::string& permission) {
  if (permission.empty() || permission == read_permission || permission == publish_permission ||
      std::ranges::count(catalog(), permission, &ChannelSpec::permission) > 0) {
    return;
  }
  refuse("permission must be {}, {}, or that of a built-in channel", read_permission,
         publish_permission);
}

http::Response revoke(ConfigCache& config, const std::string& key) {
  config.erase(key);
  config.wait_for_other_nodes();
  return {204};
}

http::Response post_tenant(const Call& call, TenantManager& tenants) {
  const Fields fields(call.request.body, {"name"});
  fields.require("name");
  const std::string name = *fields.label("name", max_tenant_bytes);
  // The X-Olivares-Tenant header could not carry such a name.
  if (trim(name) != name) refuse("name must not begin or end with a space");
  return reply(describe_tenant(tenants.create_tenant(name)), 201);
}

http::Response list_tenants(const Call& call) {
  ById<stored::Tenant> living = call.caller.snapshot->registrations();
  std::erase_if(living, [](const auto& tenant) { return tenant.second->deleted() != 0; });
  return list_reply(call, living, describe_tenant);
}

http::Response remove_tenant(const Call& call, TenantManager& tenants) {
  check_label("the name", call.path[0], max_tenant_bytes);
  tenants.delete_tenant(call.path[0]);
  return {204};
}

http::Response post_key(const Call& call, ConfigCache& config) {
  const Fields fields(call.request.body, {"tenant", "role", "name", "channels", "subscription"});
  const Tenant& tenant = tenant_for_keys(call, fields.label("tenant").value_or(""));
  stored::Key key;
  key.set_id(new_id());
  if (const auto subscription = fields.label("subscription")) {
    if (fields.find("role") != nullptr || fields.find("channels") != nullptr)
      refuse("a key for one subscription takes neither role nor channels");
    const Webhook* webhook = find_pull_subscription(tenant, *subscription);
    if (webhook == nullptr)
      fail(ErrorCode::not_found, "there is no pull subscription {}", quote(*subscription));
    key.set_subscription(webhook->id());
    key.set_role(webhook->role());
  } else {
    fields.require("role");
    key.set_role(*fields.choice("role", role_names));
  }
  key.set_name(fields.label("name").value_or(""));
  for (const std::string& pattern :
       fields.patterns("channels").value_or(std::vector<std::string>()))
    key.add_channels(pattern);
  key.set_created(now_millis());
  require_role(call.caller, role_of(key), "granting that role");
  require_no_wider(call.caller, key);
  require_capacity(tenant, tenant.keys.size(), 10'000, "keys");
  json::object answer = describe_key(tenant, key);
  answer["key"] = issue_key(tenant, key);
  config.put(tenant.key_of("key", key.id()), key);
  return reply(answer, 201);
}

http::Response list_keys(const Call& call) {
  const Tenant& tenant = tenant_for_keys(call, call.text("tenant"));
  return list_reply(call, tenant.keys,
                    [&](const stored::Key& key) { return describe_key(tenant, key); });
}

http::Response remove_key(const Call& call, ConfigCache& config) {
  const std::string& id = call.path[0];
  const Tenant* key_tenant = &call.tenant();
  // The admin key can create keys for any tenant without the tenant header, so it can revoke them
  // without it too.
  if (call.caller.key == nullptr && credentials_of(call.request).tenant.empty()) {
    for (const Tenant* tenant : call.caller.snapshot->tenants()) {
      if (tenant->keys.contains(id)) key_tenant = tenant;
    }
  }
  require_role(call.caller, role_of(require_in(key_tenant->keys, "key", id)), "revoking that key");
  return revoke(config, key_tenant->key_of("key", id));
}

http::Response post_policy(const Call& call, ConfigCache& config) {
  const Fields fields(call.request.body, {"name", "effect", "permission", "role", "channel",
                                          "source", "subscription"});
  std::ignore = fields.choice("effect", std::array<std::string_view, 1>{"deny"});
  stored::Policy policy;
  policy.set_permission(fields.label("permission").value_or(""));
  policy.set_role(fields.label("role").value_or(""));
  policy.set_channel(fields.label("channel").value_or(""));
  policy.set_source(fields.label("source", 2048).value_or(""));
  policy.set_subscription(fields.label("subscription").value_or(""));
  if (policy.ByteSizeLong() == 0)
    refuse("a policy needs one of permission, role, channel, source and subscription");
  // A condition that can never hold is refused, because it would silently deny nothing.
  check_permission(policy.permission());
  if (!policy.role().empty())
    require_role(call.caller, static_cast<Role>(choose("role", policy.role(), role_names)),
                 "a policy on that role");
  if (!policy.channel().empty()) check_pattern(policy.channel());
  if (!policy.subscription().empty())
    require_in(call.tenant().webhooks, "subscription", policy.subscription());
  require_capacity(call.tenant(), call.tenant().policies.size(), 1000, "policies");
  policy.set_id(new_id());
  policy.set_name(fields.label("name").value_or(""));
  policy.set_created(now_millis());
  config.put(call.tenant().key_of("policy", policy.id()), policy);
  config.wait_for_other_nodes();
  return reply(describe_policy(policy), 201);
}

http::Response list_policies(const Call& call) {
  return list_reply(call, call.tenant().policies, describe_policy);
}

http::Response get_policy(const Call& call) {
  return reply(describe_policy(require_in(call.tenant().policies, "policy", call.path[0])));
}

http::Response remove_policy(const Call& call, ConfigCache& config) {
  const stored::Policy& policy = require_in(call.tenant().policies, "policy", call.path[0]);
  if (policy.role() == name_of(Role::owner))
    require_role(call.caller, Role::owner, "a policy on that role");
  return revoke(config, call.tenant().key_of("policy", policy.id()));
}

}  // namespace

std::vector<Route> access_routes(ConfigCache& config, TenantManager& tenants) {
  using enum Access;
  return {
      {"POST", "/v1/tenants", admin_key, handler(post_tenant, tenants), "Create a tenant",
       "NewTenant", "Tenant", 201},
      {"GET", "/v1/tenants", admin_key, list_tenants, "List the tenants", "", "Tenant[]", 200,
       "limit cursor"},
      {"DELETE", "/v1/tenants/{name}", admin_key, handler(remove_tenant, tenants),
       "Delete a tenant, and erase all that it had", "", "", 204},
      {"POST", "/v1/keys", admin, handler(post_key, config), "Create a key, which is shown once",
       "NewKey", "Key", 201},
      {"GET", "/v1/keys", admin, list_keys, "List a tenant's keys", "", "Key[]", 200,
       "tenant limit cursor"},
      {"DELETE", "/v1/keys/{id}", admin, handler(remove_key, config), "Revoke a key", "", "", 204},
      {"POST", "/v1/m/eventing/policies", admin, handler(post_policy, config), "Create a deny rule",
       "Policy", "Policy", 201},
      {"GET", "/v1/m/eventing/policies", viewer, list_policies, "List the policies", "", "Policy[]",
       200, "limit cursor"},
      {"GET", "/v1/m/eventing/policies/{id}", viewer, get_policy, "Read a policy", "", "Policy"},
      {"DELETE", "/v1/m/eventing/policies/{id}", admin, handler(remove_policy, config),
       "Delete a policy", "", "", 204},
  };
}

}  // namespace busway::service
