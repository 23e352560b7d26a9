#include "service/config/authorization.h"

#include "base/crypto.h"
#include "base/pattern.h"
#include "bus/catalog/channel_name.h"

namespace busway::service {
namespace {

// A tenant's key is bwk_<tenant's id>_<its own id>_<random>.
std::pair<const Tenant*, const stored::Key*> find_key(const ConfigSnapshot& snapshot,
                                                      std::string_view text) {
  take_until(text, '_');
  const Tenant* tenant = snapshot.with_id(take_until(text, '_'));
  return {tenant, tenant == nullptr ? nullptr : find_in(tenant->keys, take_until(text, '_'))};
}

bool denies(const stored::Policy& policy, std::string_view permission, Role role,
            const EventAttributes& attributes) {
  const auto holds = [](const std::string& condition, std::string_view value) {
    return condition.empty() || condition == value;
  };
  // A policy without a permission denies reading only, and never publishing.
  return (policy.permission().empty() ? permission != publish_permission
                                      : policy.permission() == permission) &&
         holds(policy.role(), name_of(role)) && holds(policy.source(), attributes.source) &&
         holds(policy.subscription(), attributes.subscription) &&
         (policy.channel().empty() || matches(policy.channel(), attributes.type));
}

bool is_denied(const Tenant& tenant, std::string_view permission, Role role,
               const EventAttributes& attributes) {
  return std::ranges::any_of(tenant.policies, [&](const auto& policy) {
    return denies(*policy.second, permission, role, attributes);
  });
}

}  // namespace

Authenticator::Authenticator(const std::vector<std::string>& admin_keys)
    : admin_hashes_(admin_keys.size()) {
  std::ranges::transform(admin_keys, admin_hashes_.begin(), sha256);
}

bool Authenticator::is_admin_key(std::string_view key) const {
  const std::string hash = sha256(key);
  return !key.empty() && std::ranges::any_of(admin_hashes_, [&](const std::string& known) {
    return same_secret(known, hash);
  });
}

Caller Authenticator::authenticate(ConfigSnapshotPtr snapshot,
                                   const RequestCredentials& credentials) const {
  if (is_admin_key(credentials.key)) {
    if (credentials.tenant.empty() && snapshot->named(default_tenant) == nullptr)
      fail(ErrorCode::unavailable, "the store is being set up");
    const Tenant* tenant =
        &snapshot->require(credentials.tenant.empty() ? default_tenant : credentials.tenant);
    return {std::move(snapshot), tenant};
  }
  const auto [tenant, key] = find_key(*snapshot, credentials.key);
  if (key == nullptr ||
      !same_secret(key->subscription().empty() ? key->sha256() : key->pull_sha256(),
                   sha256(credentials.key))) {
    throw Refusal(401, ErrorCode::invalid,
                  credentials.key.empty() ? "send a key, as Authorization: Bearer KEY"
                                          : "the key is not known");
  }
  if (!credentials.tenant.empty() && credentials.tenant != tenant->name)
    forbid("the key is not of the tenant {}", quote(credentials.tenant));
  return {std::move(snapshot), tenant, role_of(*key), key};
}

std::string issue_key(const Tenant& tenant, stored::Key& record) {
  std::string key = fmt::format("bwk_{}_{}_{}", tenant.id, record.id(), hex(random_bytes(24)));
  *(record.subscription().empty() ? record.mutable_sha256() : record.mutable_pull_sha256()) =
      sha256(key);
  return key;
}

Role least_role_for(const Tenant& tenant, std::string_view type) {
  if (const ChannelSpec* channel = find_channel(type))
    return channel->editors_only ? Role::editor : Role::viewer;
  const TypeRules* rules = find_in(tenant.types, type);
  return rules == nullptr ? Role::viewer : static_cast<Role>(rules->record.least_role());
}

AccessDecision check_access(const Tenant& tenant, Role role, const EventAttributes& attributes) {
  if (role < least_role_for(tenant, attributes.type)) return AccessDecision::above_role;
  if (tenant.policies.empty()) return AccessDecision::allowed;
  const ChannelSpec* channel = find_channel(attributes.type);
  const std::string_view permission = channel == nullptr ? read_permission : channel->permission;
  return is_denied(tenant, permission, role, attributes) ? AccessDecision::against_policy
                                                         : AccessDecision::allowed;
}

void require_right_to_publish(const Caller& caller, const Event& event) {
  const std::string_view type = event.type();
  if (event.tenant() != caller.tenant->name) {
    forbid("Tenant is {}, and the key acts for {}{}", quote(event.tenant()),
           quote(caller.tenant->name),
           caller.key == nullptr ? "; name another in X-Olivares-Tenant" : "");
  }
  if (caller.key != nullptr && !caller.key->channels().empty()) {
    if (std::ranges::none_of(caller.key->channels(),
                             [&](const std::string& pattern) { return matches(pattern, type); })) {
      forbid("the key may not publish on {}", printable(type));
    }
  } else if (is_durable(type) && caller.role < Role::admin) {
    forbid("publishing on {} needs an admin, or a key that lists the channel", printable(type));
  }
  if (is_denied(*caller.tenant, publish_permission, caller.role, {type, event.source()})) {
    forbid("a policy denies publishing this on {}", printable(type));
  }
}

void require_role(const Caller& caller, Role role, std::string_view action) {
  if (caller.role < role)
    forbid("{} needs the role {}, and the key has {}", action, name_of(role), name_of(caller.role));
}

}  // namespace busway::service
