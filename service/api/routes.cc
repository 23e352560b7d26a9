#include "service/api/routes.h"

namespace busway::service {
namespace {

using enum Access;

#define UNDER_MODULE(path) "/v1/m/eventing" path

// clang-format off
constexpr auto all_routes = std::to_array<Route>({
    {"POST", "/v1/events", editor, nullptr,
     "Store one envelope, an array, JSON Lines, or CloudEvents in any HTTP mode", "Events", "Receipts"},
    {"OPTIONS", "/v1/events", anyone, allow_webhooks,
     "The CloudEvents webhook handshake, which allows every origin and rate", "", "Probe"},
    {"GET", "/v1/events/stream", viewer, stream_events,
     "Follow the log as server-sent events; Last-Event-ID resumes", "", "", 200, "type since_seq"},
    {"GET", "/v1/status", viewer, get_status,
     "Rates and backlogs; with the admin key, every tenant's and the bus's", "", "Status"},

    {"POST", "/v1/tenants", admin_key, post_tenant, "Create a tenant", "NewTenant", "Tenant", 201},
    {"GET", "/v1/tenants", admin_key, list_tenants, "List the tenants", "", "Tenant[]", 200, "limit cursor"},
    {"DELETE", "/v1/tenants/{name}", admin_key, remove_tenant, "Delete a tenant, and erase all that it had", "", "", 204},
    {"POST", "/v1/keys", admin, post_key, "Create a key, which is shown once", "NewKey", "Key", 201},
    {"GET", "/v1/keys", admin, list_keys, "List a tenant's keys", "", "Key[]", 200, "tenant limit cursor"},
    {"DELETE", "/v1/keys/{id}", admin, remove_key, "Revoke a key", "", "", 204},
    {"POST", "/v1/reseal", admin_key, reseal_secrets, "Seal every secret under the first master key", "", "Count"},

    {"GET", "/healthz", anyone, nullptr, "Whether the process is alive", "", "Probe"},
    {"GET", "/readyz", anyone, nullptr, "Whether it can read and write its store, and is not stopping", "", "Probe"},
    {"GET", "/metrics", admin_key, get_metrics, "Metrics in Prometheus's text format", "", ""},
    {"GET", "/openapi.json", anyone, get_openapi, "This description", "", "Document"},
    {"GET", "/asyncapi.json", anyone, get_asyncapi, "The built-in channels, as AsyncAPI 3.0", "", "Document"},

    {"GET", UNDER_MODULE("/event-types"), viewer, list_event_types,
     "The catalog of built-in channels", "", "EventType[]", 200, "limit cursor"},
    {"GET", UNDER_MODULE("/events"), viewer, list_events,
     "Read the log from since_seq, inclusive", "", "EventPage", 200, "since_seq type limit cursor"},

    {"POST", UNDER_MODULE("/subscriptions"), editor, post_subscription,
     "Create a subscription, whose secret is shown once", "SubscriptionSettings", "Subscription", 201},
    {"GET", UNDER_MODULE("/subscriptions"), viewer, list_subscriptions,
     "List the subscriptions", "", "Subscription[]", 200, "limit cursor"},
    {"GET", UNDER_MODULE("/subscriptions/{id}"), viewer, get_subscription, "Read a subscription", "", "Subscription"},
    {"PATCH", UNDER_MODULE("/subscriptions/{id}"), editor, patch_subscription,
     "Change, pause or resume a subscription", "SubscriptionSettings", "Subscription"},
    {"DELETE", UNDER_MODULE("/subscriptions/{id}"), admin, remove_subscription,
     "Delete a subscription, with its backlog and dead letters", "", "", 204},
    {"POST", UNDER_MODULE("/subscriptions/{id}/rotate-secret"), editor, rotate_secret,
     "Replace the secret at once", "Secret", "Secret"},
    {"POST", UNDER_MODULE("/subscriptions/{id}/replay"), admin, replay_subscription,
     "Deliver part of the log again", "Replay", "Replay"},
    {"POST", UNDER_MODULE("/subscriptions/{id}/test"), editor, test_subscription,
     "Send one signed test event", "", "TestOutcome"},

    {"GET", UNDER_MODULE("/deliveries"), viewer, list_deliveries,
     "List failed deliveries and the latest successes", "", "Delivery[]", 200, "subscription status limit cursor"},
    {"POST", UNDER_MODULE("/deliveries/{id}/redeliver"), admin, redeliver_one,
     "Queue one delivery with a fresh ladder", "", "Delivery"},
    {"GET", UNDER_MODULE("/dead-letters"), viewer, list_dead_letters,
     "List dead letters; status=denied lists those instead", "", "Delivery[]", 200, "subscription status limit cursor"},
    {"POST", UNDER_MODULE("/dead-letters/redrive"), admin, redrive_dead_letters,
     "Queue a subscription's dead letters with fresh ladders", "LetterChoice", "Count", 200, "subscription status"},
    {"POST", UNDER_MODULE("/dead-letters/purge"), admin, purge_dead_letters,
     "Discard a subscription's dead letters", "LetterChoice", "Count", 200, "subscription status"},
    {"DELETE", UNDER_MODULE("/dead-letters"), admin, purge_dead_letters,
     "The same, by its query", "", "Count", 200, "subscription status"},
    {"DELETE", UNDER_MODULE("/dead-letters/{id}"), admin, purge_dead_letter, "Discard one dead or denied delivery", "", "", 204},

    {"POST", UNDER_MODULE("/schemas"), editor, post_schema,
     "Register a version of a channel's schema; 200 when it was there already", "Schema", "Schema", 201},
    {"GET", UNDER_MODULE("/schemas"), viewer, list_schemas, "List the schemas", "", "Schema[]", 200, "type limit cursor"},
    {"GET", UNDER_MODULE("/schemas/{type}"), viewer, get_schema, "Read a channel's latest schema", "", "Schema"},
    {"GET", UNDER_MODULE("/schemas/{type}/{version}"), viewer, get_schema, "Read one version", "", "Schema"},
    {"DELETE", UNDER_MODULE("/schemas/{type}"), admin, remove_schema, "Delete a channel's schemas and settings", "", "", 204},
    {"DELETE", UNDER_MODULE("/schemas/{type}/{version}"), admin, remove_schema, "Delete one version", "", "", 204},

    {"POST", UNDER_MODULE("/policies"), admin, post_policy, "Create a deny rule", "Policy", "Policy", 201},
    {"GET", UNDER_MODULE("/policies"), viewer, list_policies, "List the policies", "", "Policy[]", 200, "limit cursor"},
    {"GET", UNDER_MODULE("/policies/{id}"), viewer, get_policy, "Read a policy", "", "Policy"},
    {"DELETE", UNDER_MODULE("/policies/{id}"), admin, remove_policy, "Delete a policy", "", "", 204},
});
// clang-format on

#undef UNDER_MODULE

}  // namespace

std::span<const Route> routes() { return all_routes; }

}  // namespace busway::service
