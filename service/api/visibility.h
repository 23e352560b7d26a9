#pragma once

#include <string>

#include "service/api/monitor.h"

// What a caller may learn about subscriptions and their deliveries.
//
// Policies hide deliveries from viewers and editors only. An admin can delete policies, and has to
// see a denied delivery in order to redrive or discard it.
namespace busway::service {

/// Whether the caller may see a delivery of such an event.
bool may_see_delivery(const Caller& caller, const EventAttributes& event);
/// Whether `may_see_delivery` can depend on the event's source.
bool is_restricted_by_source(const Caller& caller);

/// Whether the caller's role or a policy can hide events on these channels, or with none on any.
bool may_miss_events(const Caller& caller, const std::vector<std::string>& channels);

/// Whether the subscription can receive events which a policy hides from the caller.
bool can_receive_hidden_events(const Caller& caller, const Webhook& webhook);
/// Removes from the report each subscription that can receive events which a policy hides from the
/// caller, since its counts and its last error include them. Returns the removed IDs.
std::vector<std::string> withhold_figures(const Caller& caller, TenantReport& report);

/// The whole endpoint if the caller may change the subscription. Otherwise it is cut off after the
/// origin, because receivers put tokens into the path and the query.
std::string visible_endpoint(const Caller& caller, const Webhook& webhook);
/// The scheme, host and port of an endpoint that was accepted.
std::string origin_of(const std::string& endpoint);

}  // namespace busway::service
