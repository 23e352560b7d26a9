#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <busway/time.h>

#include "client/bus_status.h"

// What the service's API takes and returns. Each field has the name and meaning that it has in
// service/api/openapi.json. In a request, a field that is not set is not sent.
namespace busway::client {

/// The base of each object that the service returns.
struct Resource {
  /// The whole object as JSON, including any fields that the struct leaves out.
  std::string json{};
};

struct Tenant : Resource {
  std::string name;
  Time created_at;
};

struct KeyRequest {
  std::optional<std::string> role{};
  std::optional<std::string> name{};
  std::optional<std::vector<std::string>> channels{};
  std::optional<std::string> subscription{};
};

struct Key : Resource {
  std::string id;
  std::string tenant;
  std::string role;
  std::string name;
  std::vector<std::string> channels;
  std::string subscription;
  /// The key itself. The service returns it only when the key is created.
  std::string key;
};

struct SchemaRequest {
  std::string type{};
  std::optional<std::uint64_t> version{};
  std::optional<std::vector<std::string>> required{};
  /// The text of a JSON Schema.
  std::optional<std::string> json_schema{};
  std::optional<std::string> description{};
  std::optional<std::string> compatibility{};
  std::optional<std::string> least_role{};
  std::optional<bool> durable{};
  /// The texts of further JSON Schemas, by URI or path.
  std::optional<std::map<std::string, std::string>> documents{};
  /// In base64.
  std::optional<std::string> descriptor_set{};
  std::optional<std::string> message{};
};

struct Schema : Resource {
  std::string type;
  std::uint64_t version = 0;
  std::string compatibility;
  std::string least_role;
  bool durable = false;
  std::vector<std::string> required;
};

/// The settings of a new webhook subscription, or the ones to change in an existing one.
struct SubscriptionRequest {
  std::optional<std::string> name{};
  std::optional<std::string> endpoint{};
  std::optional<std::vector<std::string>> event_types{};
  std::optional<std::vector<std::string>> match_sources{};
  std::optional<std::string> role{};
  std::optional<bool> enabled{};
  std::optional<bool> ordered{};
  std::optional<std::uint64_t> max_in_flight{};
  std::optional<std::uint64_t> max_per_second{};
  std::optional<std::string> when_full{};
  std::optional<std::string> format{};
  std::optional<std::string> signing{};
  std::optional<std::string> secret{};
  /// The names and values of headers to send with each delivery.
  std::vector<std::pair<std::string, std::string>> headers{};
  /// Headers to stop sending. A name that is also in `headers` is kept.
  std::vector<std::string> removed_headers{};
};

struct Subscription : Resource {
  std::string id;
  std::string name;
  bool enabled = false;
  std::string state;
  std::string role;
  std::string endpoint;
  std::vector<std::string> event_types;
};

/// A subscription's signing secret. The service returns it only when it is created or rotated. A
/// pull subscription has none.
struct SubscriptionSecret : Resource {
  std::string id;
  std::string secret;
};

struct SecretRotation {
  std::optional<std::string> secret{};
  std::optional<std::int64_t> keep_old_ms{};
};

struct TestResult : Resource {
  bool delivered = false;
  std::string error;
};

/// Where a replay begins and ends. Each is a Seq or a time.
struct ReplayRequest {
  std::string from;
  /// Empty means the newest event.
  std::string to{};
  bool dry_run = false;
};

/// The part of the log that will be replayed. It is empty if `from_seq` is above `to_seq`.
struct ReplayRange : Resource {
  std::uint64_t from_seq = 0;
  std::uint64_t to_seq = 0;
};

struct SkippedRange : Resource {
  std::uint64_t from_seq = 0;
  std::uint64_t to_seq = 0;
  std::uint64_t events = 0;
};

struct Attempt {
  Time at;
  std::uint64_t duration_ms = 0;
  std::uint64_t status = 0;
  std::string error;
  std::string reply;
};

/// An event of the log. Its `json` is the envelope as the service wrote it.
struct LoggedEvent : Resource {
  std::uint64_t seq = 0;
};

struct Delivery : Resource {
  std::string id;
  std::string subscription;
  /// These three are set only in the deliveries of one event.
  std::string subscription_name;
  std::uint64_t replay = 0;
  std::vector<Attempt> history;
  std::uint64_t event_seq = 0;
  std::string event_type;
  std::string event_id;
  std::string status;
  std::uint64_t attempts = 0;
  Time last_attempt_at;
  Time next_attempt_at;
  std::string last_error;
};

/// Chooses dead letters.
struct DeadLetterFilter {
  /// A subscription's ID. A listing may leave it empty, to include every subscription.
  std::string subscription{};
  /// Chooses the deliveries that a policy denied, instead of those that failed.
  bool denied = false;
  /// From a dry run. It leaves out the dead letters that were added since.
  std::optional<std::uint64_t> through{};
};

enum class DeadLetterAction : std::uint8_t { redrive, purge };

struct DryRun {
  std::uint64_t count = 0;
  std::uint64_t through = 0;
};

struct SubscriptionStatus {
  std::string id;
  std::string name;
  bool enabled = false;
  std::string state;
  std::uint64_t backlog = 0;
  std::uint64_t overflow_bytes = 0;
  std::uint64_t overflow_limit_bytes = 0;
  std::uint64_t skipped = 0;
  std::int64_t oldest_age_seconds = 0;
  std::uint64_t dead = 0;
  std::uint64_t denied = 0;
  Time last_error_at;
  std::string last_error;
};

struct TenantStatus {
  struct Log {
    std::uint64_t first_seq = 0;
    std::uint64_t last_seq = 0;
    std::uint64_t bytes = 0;
    std::uint64_t limit_bytes = 0;
  };
  struct Rates {
    std::int64_t events_per_second = 0;
    std::int64_t deliveries_per_second = 0;
    std::int64_t failures_per_second = 0;
  };

  std::string tenant;
  Log log;
  Rates rates;
  std::vector<SubscriptionStatus> subscriptions;
};

struct ServiceStatus : Resource {
  /// The tenant that the caller acts as.
  TenantStatus own;
  /// Only the admin key gets these two.
  std::vector<TenantStatus> tenants;
  BusStatus bus;
  /// The IDs of the subscriptions that are left out because a policy hides events from the key.
  std::vector<std::string> withheld;
};

}  // namespace busway::client
