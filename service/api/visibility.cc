#include "service/api/visibility.h"

#include <ranges>

#include <busway/catalog.h>

#include "base/pattern.h"
#include "service/config/subscription_filter.h"
#include "service/webhooks/address_guard.h"

namespace busway::service {
namespace {

bool limits_reading_by(const Caller& caller, const stored::Policy& policy) {
  return policy.permission() != publish_permission && policy.subscription().empty() &&
         (policy.role().empty() || policy.role() == name_of(caller.role));
}

bool hides_from(const Caller& caller, const stored::Policy& policy) {
  return caller.role < Role::admin && limits_reading_by(caller, policy);
}

// Whether some event can both pass the filter and meet the policy's conditions.
bool can_apply_to(const stored::Policy& policy, const Filter& filter) {
  if (!policy.source().empty() && !filter.sources().empty() &&
      std::ranges::count(filter.sources(), policy.source()) == 0) {
    return false;
  }
  const auto is_shared = [&](std::string_view channels) {
    const auto overlaps = [&](const std::string& other) { return overlap(channels, other); };
    return (policy.channel().empty() || overlaps(policy.channel())) &&
           (filter.types().empty() || std::ranges::any_of(filter.types(), overlaps));
  };
  if (policy.permission().empty() || policy.permission() == read_permission)
    return is_shared(policy.channel().empty() ? ">" : policy.channel());
  return std::ranges::any_of(catalog(), [&](const ChannelSpec& channel) {
    return channel.permission == policy.permission() && is_shared(channel.name);
  });
}

}  // namespace

bool may_miss_events(const Caller& caller, const std::vector<std::string>& channels) {
  const auto is_above_role = [&](std::string_view channel) {
    return (channels.empty() || matches_any(channels, channel)) &&
           caller.role < least_role_for(*caller.tenant, channel);
  };
  Filter filter;
  filter.mutable_types()->Add(channels.begin(), channels.end());
  return std::ranges::any_of(catalog(), is_above_role, &ChannelSpec::name) ||
         std::ranges::any_of(caller.tenant->types | std::views::keys, is_above_role) ||
         std::ranges::any_of(caller.tenant->policies, [&](const auto& entry) {
           return limits_reading_by(caller, *entry.second) && can_apply_to(*entry.second, filter);
         });
}

bool can_receive_hidden_events(const Caller& caller, const Webhook& webhook) {
  return std::ranges::any_of(caller.tenant->policies, [&](const auto& entry) {
    const stored::Policy& policy = *entry.second;
    return hides_from(caller, policy) &&
           std::ranges::any_of(webhook.filters(),
                               [&](const Filter& filter) { return can_apply_to(policy, filter); });
  });
}

bool may_see_delivery(const Caller& caller, const EventAttributes& event) {
  const AccessDecision decision = check_access(*caller.tenant, caller.role, event);
  return decision == AccessDecision::allowed ||
         (decision == AccessDecision::against_policy && caller.role >= Role::admin);
}

bool is_restricted_by_source(const Caller& caller) {
  return std::ranges::any_of(caller.tenant->policies, [&](const auto& entry) {
    return hides_from(caller, *entry.second) && !entry.second->source().empty();
  });
}

std::vector<std::string> withhold_figures(const Caller& caller, TenantReport& report) {
  std::vector<std::string> withheld;
  std::erase_if(report.subscriptions, [&](const SubscriptionReport& subscription) {
    if (!can_receive_hidden_events(caller, *subscription.webhook)) return false;
    withheld.push_back(subscription.webhook->id());
    return true;
  });
  return withheld;
}

std::string visible_endpoint(const Caller& caller, const Webhook& webhook) {
  const bool may_change = caller.role >= std::max(Role::editor, role_of(webhook));
  return may_change || is_pulled(webhook) ? webhook.endpoint()
                                          : origin_of(webhook.endpoint()) + "/…";
}

std::string origin_of(const std::string& endpoint) {
  return lower_case(endpoint.substr(0, endpoint.find(':'))) + "://" + host_of(endpoint);
}

}  // namespace busway::service
