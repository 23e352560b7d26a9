// Tenants, keys and policies.

#include "base/pattern.h"
#include "bus/event/channel_name.h"
#include "service/api/routes.h"
#include "service/tenants.h"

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
  return call.caller.view->require(name);
}

// A key that is held to some channels must not make one that is freer.
void require_no_wider(const Caller& caller, const stored::Key& key) {
  if (caller.key == nullptr || caller.key->channels().empty() || role_of(key) == Role::viewer)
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

http::Response revoke(const Call& call, const std::string& key) {
  call.core.config_cache.erase(key);
  call.core.config_cache.wait_for_other_nodes();
  return {204};
}

}  // namespace

http::Response post_tenant(const Call& call) {
  const Fields fields(call.request.body, {"name"});
  fields.require("name");
  const std::string name = *fields.label("name", max_tenant_bytes);
  // A header could not name it.
  if (trim(name) != name) refuse("name must not begin or end with a space");
  return reply(describe_tenant(create_tenant(call.core, name)), 201);
}

http::Response list_tenants(const Call& call) {
  ById<stored::Tenant> living = call.caller.view->registrations();
  std::erase_if(living, [](const auto& tenant) { return tenant.second->deleted() != 0; });
  return list_reply(call, living, describe_tenant);
}

http::Response remove_tenant(const Call& call) {
  check_label("the name", call.path[0], max_tenant_bytes);
  delete_tenant(call.core, call.path[0]);
  return {204};
}

http::Response post_key(const Call& call) {
  const Fields fields(call.request.body, {"tenant", "role", "name", "channels"});
  const Tenant& tenant = tenant_for_keys(call, fields.label("tenant").value_or(""));
  fields.require("role");
  stored::Key key;
  key.set_id(new_id());
  key.set_role(*fields.choice("role", role_names));
  key.set_name(fields.label("name").value_or(""));
  for (const std::string& pattern :
       fields.patterns("channels").value_or(std::vector<std::string>()))
    key.add_channels(pattern);
  key.set_created(now_millis());
  require_role(call.caller, role_of(key), "granting that role");
  require_no_wider(call.caller, key);
  require_room(tenant, tenant.keys.size(), 10'000, "keys");
  json::object answer = describe_key(tenant, key);
  answer["key"] = issue_key(tenant, key);
  call.core.config_cache.put(tenant.key_of("key", key.id()), key);
  return reply(answer, 201);
}

http::Response list_keys(const Call& call) {
  const Tenant& tenant = tenant_for_keys(call, call.text("tenant"));
  return list_reply(call, tenant.keys,
                    [&](const stored::Key& key) { return describe_key(tenant, key); });
}

http::Response remove_key(const Call& call) {
  const std::string& id = call.path[0];
  const Tenant* owner = &call.tenant();
  // The admin key makes keys for any tenant without naming it in a header, so it revokes them so
  // too.
  if (call.caller.key == nullptr && claim_of(call.request).tenant.empty()) {
    for (const Tenant* tenant : call.caller.view->tenants()) {
      if (tenant->keys.contains(id)) owner = tenant;
    }
  }
  require_role(call.caller, role_of(require_in(owner->keys, "key", id)), "revoking that key");
  return revoke(call, owner->key_of("key", id));
}

http::Response post_policy(const Call& call) {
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
  // A condition that can never hold would deny nothing, in silence.
  check_permission(policy.permission());
  if (!policy.role().empty())
    require_role(call.caller, static_cast<Role>(choose("role", policy.role(), role_names)),
                 "a policy on that role");
  if (!policy.channel().empty()) check_pattern(policy.channel());
  if (!policy.subscription().empty())
    require_in(call.tenant().webhooks, "subscription", policy.subscription());
  require_room(call.tenant(), call.tenant().policies.size(), 1000, "policies");
  policy.set_id(new_id());
  policy.set_name(fields.label("name").value_or(""));
  policy.set_created(now_millis());
  call.core.config_cache.put(call.tenant().key_of("policy", policy.id()), policy);
  call.core.config_cache.wait_for_other_nodes();
  return reply(describe_policy(policy), 201);
}

http::Response list_policies(const Call& call) {
  return list_reply(call, call.tenant().policies, describe_policy);
}

http::Response get_policy(const Call& call) {
  return reply(describe_policy(require_in(call.tenant().policies, "policy", call.path[0])));
}

http::Response remove_policy(const Call& call) {
  const stored::Policy& policy = require_in(call.tenant().policies, "policy", call.path[0]);
  if (policy.role() == name_of(Role::owner))
    require_role(call.caller, Role::owner, "a policy on that role");
  return revoke(call, call.tenant().key_of("policy", policy.id()));
}

}  // namespace busway::service
