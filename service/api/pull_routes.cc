// The routes through which consumers pull a subscription's events, and settle them.

#include "service/api/routes.h"
#include "service/api/visibility.h"
#include "service/config/config_cache.h"
#include "service/webhooks/pull_router.h"

namespace busway::service {
namespace {

constexpr std::uint64_t most_events_per_pull = 1000;
constexpr std::uint64_t longest_pull_wait_ms = 60'000;
constexpr std::uint64_t longest_lease_ms = 3'600'000;
constexpr std::uint64_t longest_retry_delay_ms = std::uint64_t{366} * 24 * 3'600'000;
constexpr std::size_t most_pull_request_bytes = 4096;
constexpr std::size_t most_error_bytes = 1024;

std::uint64_t lease_ms_in(const Fields& fields) {
  return fields.number("lease_ms", 100, longest_lease_ms).value_or(30'000);
}

// Pulling takes events from the subscription's other consumers, so reading rights are not enough.
const Webhook& subscription_to_pull(const Caller& caller, std::string_view id_or_name) {
  const Webhook* webhook = find_pull_subscription(*caller.tenant, id_or_name);
  if (caller.key != nullptr && !caller.key->subscription().empty()) {
    if (webhook == nullptr || webhook->id() != caller.key->subscription())
      forbid("this key may only pull the subscription {}", caller.key->subscription());
  } else {
    require_role(caller, Role::editor, "pulling");
    if (webhook == nullptr)
      fail(ErrorCode::not_found, "there is no pull subscription {}", quote(id_or_name));
    if (can_receive_hidden_events(caller, *webhook))
      forbid("the subscription can receive events that a policy hides from the key");
  }
  require_role(caller, role_of(*webhook), "pulling that subscription");
  return *webhook;
}

http::Response not_served() {
  return http::error_response(503, "no node is running the subscription just now; try again");
}

void pull_events(const Call& call, const http::Respond& respond, const ConfigCache& config,
                 const Authenticator& authenticator, PullRouter& router) {
  const std::string id = subscription_to_pull(call.caller, call.path[0]).id();
  // The request stays in memory for as long as it waits.
  if (call.request.body.size() > most_pull_request_bytes)
    fail(ErrorCode::too_large, "a pull request may have {} bytes", most_pull_request_bytes);
  const Fields fields(call.request.body, {"max_events", "wait_ms", "lease_ms"});
  pull::Request request;
  request.set_max_events(fields.number("max_events", 1, most_events_per_pull).value_or(10));
  request.set_wait_ms(fields.number("wait_ms", 0, longest_pull_wait_ms).value_or(20'000));
  request.set_lease_ms(lease_ms_in(fields));
  const std::string job = call.tenant().key_of_job(id);
  const auto may_still_pull = [&config, &authenticator, id, began_with = call.caller.snapshot,
                               credentials = credentials_of(call.request)] {
    try {
      const ConfigSnapshotPtr snapshot = config.trusted();
      if (snapshot && snapshot != began_with)
        subscription_to_pull(authenticator.authenticate(snapshot, credentials), id);
      return snapshot != nullptr;
    } catch (const Error&) {
      return false;
    }
  };
  router.pull(job, request, [&router, job, may_still_pull, respond](pull::Reply reply) {
    if (!reply.is_served()) {
      respond(not_served());
    } else if (!may_still_pull()) {
      router.release(job, reply.leases());
      respond(http::error_response(503, "the key's rights may have changed meanwhile; try again"));
    } else {
      respond({.body = std::move(*reply.mutable_body()),
               .headers = {{"Cache-Control", "no-store"}},
               .if_client_has_left = [&router, job, leases = std::move(*reply.mutable_leases())] {
                 router.release(job, leases);
               }});
    }
  });
}

// An entry is a lease, or an object that has one.
void read_settlement_item(std::string_view list, const json::value& entry,
                          pull::Settlement::Item& item) {
  if (entry.is_string()) {
    item.set_lease(std::string(entry.get_string()));
    return;
  }
  if (!entry.is_object()) refuse("each entry of {} must be a lease, or an object with one", list);
  const Fields fields(json::serialize(entry), {"lease", "error", "delay_ms"});
  fields.require("lease");
  item.set_lease(*fields.label("lease"));
  if (const json::value* error = fields.find("error")) {
    if (!error->is_string()) refuse("error must be a string");
    item.set_error(printable(error->get_string(), most_error_bytes));
  }
  if (const auto delay = fields.number("delay_ms", 0, longest_retry_delay_ms)) {
    if (item.action() != pull::Settlement::RETRY) refuse("delay_ms is only for retry");
    item.set_delay_ms(*delay);
  }
}

void settle_events(const Call& call, const http::Respond& respond, PullRouter& router) {
  const Webhook& webhook = subscription_to_pull(call.caller, call.path[0]);
  const Fields fields(call.request.body,
                      {"ack", "retry", "reject", "extend", "release", "lease_ms"});
  pull::Settlement settlement;
  settlement.set_lease_ms(lease_ms_in(fields));
  for (const auto& [list, action] : {std::pair{"ack", pull::Settlement::ACK},
                                     {"retry", pull::Settlement::RETRY},
                                     {"reject", pull::Settlement::REJECT},
                                     {"extend", pull::Settlement::EXTEND},
                                     {"release", pull::Settlement::RELEASE}}) {
    const json::value* entries = fields.find(list);
    if (entries == nullptr) continue;
    if (!entries->is_array()) refuse("{} must be a list of leases", list);
    for (const json::value& entry : entries->get_array()) {
      pull::Settlement::Item& item = *settlement.add_items();
      item.set_action(action);
      read_settlement_item(list, entry, item);
      if (!PullBuffer::is_lease(item.lease()))
        refuse("{} in {} is not a lease; send an item's whole lease", quote(item.lease()), list);
    }
  }
  router.settle(call.tenant().key_of_job(webhook.id()), std::move(settlement),
                [respond](const pull::Reply& result) {
                  respond(result.is_served()
                              ? reply(json::object{{"expired", text_list(result.leases())}})
                              : not_served());
                });
}

}  // namespace

std::vector<Route> pull_routes(const ConfigCache& config, const Authenticator& authenticator,
                               PullRouter& router) {
  return {{"POST", "/v1/m/eventing/subscriptions/{id}/pull", Access::editor, nullptr,
           "Lease the next events of a pull subscription, which may be given by its name", "Pull",
           "Leases", 200, "",
           [&](const Call& call, const http::Respond& respond) {
             pull_events(call, respond, config, authenticator, router);
           }},
          {"POST", "/v1/m/eventing/subscriptions/{id}/settle", Access::editor, nullptr,
           "Acknowledge, retry, reject or release leased events, or extend their leases",
           "Settlement", "Settled", 200, "", [&](const Call& call, const http::Respond& respond) {
             settle_events(call, respond, router);
           }}};
}

}  // namespace busway::service
