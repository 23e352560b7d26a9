#pragma once

#include <span>
#include <string_view>

#include "service/api/call.h"

namespace busway::service {

/// Who may call a route. The first four are the least Role.
enum class Access : std::uint8_t { viewer, editor, admin, owner, admin_key, anyone };

struct Route {
  std::string_view method;
  /// A segment in braces stands for any one.
  std::string_view path;
  Access access;
  /// Runs on a worker, with a directory as new as the request. Null for those that Api answers.
  http::Response (*handle)(const Call&);
  std::string_view summary;
  /// Names in api/openapi.json. A list of them is the name and then [].
  std::string_view request_schema;
  std::string_view response_schema;
  int status = 200;
  /// Of the query, separated by spaces.
  std::string_view parameters{};
};

/// Every route, for dispatch and for the OpenAPI description.
std::span<const Route> routes();

// events.cc and event_stream.cc
http::Response allow_webhooks(const Call& call);
http::Response list_event_types(const Call& call);
http::Response list_events(const Call& call);
http::Response stream_events(const Call& call);

// access_routes.cc
http::Response post_tenant(const Call& call);
http::Response list_tenants(const Call& call);
http::Response remove_tenant(const Call& call);
http::Response post_key(const Call& call);
http::Response list_keys(const Call& call);
http::Response remove_key(const Call& call);
http::Response post_policy(const Call& call);
http::Response list_policies(const Call& call);
http::Response get_policy(const Call& call);
http::Response remove_policy(const Call& call);

// schema_routes.cc
http::Response post_schema(const Call& call);
http::Response list_schemas(const Call& call);
http::Response get_schema(const Call& call);
http::Response remove_schema(const Call& call);

// subscription_routes.cc
http::Response post_subscription(const Call& call);
http::Response list_subscriptions(const Call& call);
http::Response get_subscription(const Call& call);
http::Response patch_subscription(const Call& call);
http::Response remove_subscription(const Call& call);
http::Response rotate_secret(const Call& call);
http::Response reseal_secrets(const Call& call);
/// The subscription, if the caller's role is as high as its own. Throws Error.
const Webhook& hook_to_change(const Call& call, std::string_view id);

// sending_routes.cc
http::Response replay_subscription(const Call& call);
http::Response test_subscription(const Call& call);

// delivery_routes.cc
http::Response list_deliveries(const Call& call);
http::Response list_dead_letters(const Call& call);
http::Response redeliver_one(const Call& call);
http::Response redrive_dead_letters(const Call& call);
http::Response purge_dead_letters(const Call& call);
http::Response purge_dead_letter(const Call& call);

// status.cc, metrics.cc and documents.cc
http::Response get_status(const Call& call);
http::Response get_metrics(const Call& call);
http::Response get_openapi(const Call& call);
http::Response get_asyncapi(const Call& call);

}  // namespace busway::service
