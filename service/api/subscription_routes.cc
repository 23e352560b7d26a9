#include <fmt/format.h>

#include <busway/webhook.h>

#include "base/crypto.h"
#include "bus/catalog/channel_name.h"
#include "service/api/routes.h"
#include "service/api/visibility.h"
#include "service/config/subscription_filter.h"
#include "service/config/subscription_state.h"
#include "service/jobs/job_ownership.h"
#include "service/log/capture.h"
#include "service/store/store_lock.h"
#include "service/webhooks/redrive_and_purge.h"

namespace busway::service {
namespace {

constexpr std::array<std::string_view, 2> format_names{"envelope", "cloudevents"};
constexpr std::array<std::string_view, 2> signing_names{"olivares", "standard-webhooks"};
constexpr std::array<std::string_view, 2> when_full_names{"refuse", "skip"};
constexpr std::uint32_t most_per_second = 1'000'000;
constexpr std::uint32_t default_in_flight = 16;
constexpr std::uint32_t most_in_flight = 256;
constexpr std::uint32_t default_leases = 10'000;
constexpr std::uint32_t most_leases = 100'000;
constexpr std::size_t max_header_bytes = 8192;
constexpr std::size_t max_secret_bytes = 256;
constexpr std::chrono::milliseconds longest_time_for_old_secret = std::chrono::days(30);

std::string_view header_name_in(std::string_view line) { return take_until(line, ':'); }

json::object describe_subscription(const Call& call, const SecretCipher& cipher,
                                   const Webhook& webhook, const stored::Progress& progress) {
  json::array header_names;
  for (const std::string& line : Secrets(webhook, cipher).header_lines)
    header_names.emplace_back(header_name_in(line));
  return {{"id", webhook.id()},
          {"name", webhook.name()},
          {"endpoint", visible_endpoint(call.caller, webhook)},
          {"ordered", webhook.ordered()},
          {"event_types", text_list(current_filter(webhook).types())},
          {"match_sources", text_list(current_filter(webhook).sources())},
          {"role", name_of(role_of(webhook))},
          {"enabled", webhook.enabled()},
          {"state", name_of(state_of(webhook, progress))},
          {"suspended_because", webhook.suspension()},
          {"when_full", when_full_names.at(webhook.skips_when_full() ? 1 : 0)},
          {"max_per_second", webhook.max_per_second()},
          {"header_names", header_names},
          {"max_in_flight", webhook.max_in_flight()},
          {"format", format_names.at(webhook.as_cloudevents() ? 1 : 0)},
          {"signing", signing_names.at(webhook.standard_signing() ? 1 : 0)},
          {"old_secret_until",
           time_json(webhook.old_secret_until() > now_millis() ? webhook.old_secret_until() : 0)},
          {"created_at", time_json(webhook.created())}};
}

Fields settings_in(const Call& call) {
  return {
      call.request.body,
      {"name", "endpoint", "event_types", "match_sources", "role", "enabled", "headers",
       "max_in_flight", "max_per_second", "when_full", "secret", "format", "signing", "ordered"}};
}

std::string header_line(std::string_view name, const json::value& value) {
  if (!is_settable_header(name))
    refuse("headers: {} is not a header that a subscription may set", quote(name));
  if (!value.is_string() || trim(value.get_string()).empty() || !is_label(value.get_string())) {
    refuse(
        "headers: the value of {} must be null, or a string that is not empty and has no "
        "control characters",
        quote(name));
  }
  return fmt::format("{}: {}", name, std::string_view(value.get_string()));
}

// As in a JSON merge patch, a string sets a header, null removes it, and the others stay.
void apply_headers(const SecretCipher& cipher, const json::value& changes, bool changes_origin,
                   Webhook& webhook) {
  if (!changes.is_object()) refuse("headers must be an object of strings and nulls");
  std::vector<std::string> lines = Secrets(webhook, cipher).header_lines;
  if (lines.empty() && !webhook.sealed_headers().empty())
    fail(ErrorCode::unavailable, "no master key of this node opens the headers");
  std::erase_if(lines, [&](const std::string& line) {
    return std::ranges::any_of(changes.get_object(), [&](const auto& change) {
      return equal_ignoring_case(change.key(), header_name_in(line));
    });
  });
  // Otherwise an editor could read the values by pointing the endpoint at a server of their own.
  if (changes_origin && !lines.empty()) {
    std::vector<std::string_view> names(lines.size());
    std::ranges::transform(lines, names.begin(), header_name_in);
    fail(ErrorCode::conflict,
         "stored headers are not sent to another scheme, host or port; along with the endpoint, "
         "give again or remove each of these: {}",
         fmt::join(names, ", "));
  }
  for (const auto& [name, value] : changes.get_object()) {
    if (!value.is_null()) lines.push_back(header_line(name, value));
  }
  const std::string text = fmt::format("{}", fmt::join(lines, "\n"));
  if (text.size() > max_header_bytes) refuse("headers may take {} bytes", max_header_bytes);
  webhook.set_sealed_headers(text.empty() ? "" : cipher.seal(text, webhook.id()));
}

// Stores the given secret, or a generated one if none is given, and returns it. No earlier
// secret signs any more.
std::string set_secret(const SecretCipher& cipher, Webhook& webhook,
                       std::optional<std::string> secret) {
  if (!secret)
    secret = webhook.standard_signing() ? "whsec_" + base64_encode(random_bytes(32))
                                        : "olvw_" + hex(random_bytes(32));
  if (secret->empty()) refuse("secret must not be empty; leave it out to have one made");
  if (webhook.standard_signing()) std::ignore = webhook::sign_standard(*secret, "", 0, "");
  webhook.set_sealed_secret(cipher.seal(*secret, webhook.id()));
  webhook.clear_sealed_old_secret();
  webhook.clear_old_secret_until();
  return *secret;
}

void apply_filter(const Fields& fields, Webhook& webhook, std::uint64_t next_seq) {
  Filter filter = webhook.filters().empty() ? Filter() : current_filter(webhook);
  if (const auto types = fields.patterns("event_types"))
    *filter.mutable_types() = {types->begin(), types->end()};
  if (const auto sources = fields.labels("match_sources", 2048))
    *filter.mutable_sources() = {sources->begin(), sources->end()};
  if (!webhook.filters().empty() &&
      filter.SerializeAsString() == current_filter(webhook).SerializeAsString())
    return;
  if (!webhook.filters().empty() && filter.from_seq() >= next_seq)
    webhook.mutable_filters()->RemoveLast();
  filter.set_from_seq(std::max(filter.from_seq(), next_seq));
  *webhook.add_filters() = std::move(filter);
}

// The delivery worker notices the change of this time, so it must change even if the clock has not.
void note_resumed(Webhook& webhook) {
  webhook.set_resumed(std::max(now_millis(), webhook.resumed() + 1));
}

// A subscription stays a webhook or a pull subscription, and ordered or not, as it was created.
void check_kind(const Fields& fields, const Webhook& webhook, bool is_pull) {
  for (const char* name : {"endpoint", "headers", "secret", "signing"}) {
    if (is_pull && fields.find(name) != nullptr)
      refuse("{} is only for a subscription that was created with an endpoint", name);
  }
  if (!is_pull && fields.flag("ordered").value_or(false))
    refuse("ordered is only for a pull subscription");
  if (fields.flag("ordered").value_or(webhook.ordered()) != webhook.ordered())
    refuse("ordered cannot be changed; create another subscription");
}

// Consumers find a pull subscription by its name, so no two may have the same. The caller must keep
// the result until the subscription is stored.
std::unique_ptr<StoreLock> reserve_pull_name(const Call& call, ConfigCache& config,
                                             KeyValueStore& progress_store, const std::string& id,
                                             const std::optional<std::string>& name) {
  if (!name || name->empty()) return nullptr;
  auto lock = std::make_unique<StoreLock>(progress_store, "names_" + call.tenant().id);
  const ConfigSnapshotPtr snapshot = config.refresh();
  const Webhook* other = find_pull_subscription(snapshot->require(call.tenant().name), *name);
  if (other != nullptr && other->id() != id)
    fail(ErrorCode::conflict, "a pull subscription is called {} already", quote(*name));
  return lock;
}

// Applies every setting except the secret and the filter.
void apply_settings(const Call& call, const SecretCipher& cipher, const AddressGuard& guard,
                    const Fields& fields, Webhook& webhook, bool is_pull) {
  check_kind(fields, webhook, is_pull);
  webhook.set_name(fields.label("name").value_or(webhook.name()));
  webhook.set_role(fields.choice("role", role_names).value_or(webhook.role()));
  require_role(call.caller, role_of(webhook), "granting that role");
  if (const auto enabled = fields.flag("enabled")) {
    if (*enabled && !webhook.enabled()) note_resumed(webhook);
    webhook.set_enabled(*enabled);
    webhook.clear_suspension();
  }
  if (const auto when_full = fields.choice("when_full", when_full_names))
    webhook.set_skips_when_full(*when_full == 1);
  webhook.set_max_per_second(
      fields.number("max_per_second", 0, most_per_second).value_or(webhook.max_per_second()));
  webhook.set_max_in_flight(
      fields.number("max_in_flight", 1, is_pull ? most_leases : most_in_flight)
          .value_or(webhook.max_in_flight()));
  if (const auto format = fields.choice("format", format_names))
    webhook.set_as_cloudevents(*format == 1);
  if (const auto signing = fields.choice("signing", signing_names))
    webhook.set_standard_signing(*signing == 1);
  bool changes_origin = false;
  if (const auto endpoint = fields.label("endpoint", max_header_bytes)) {
    std::ignore = guard.check_endpoint(*endpoint);
    changes_origin =
        !webhook.endpoint().empty() && origin_of(*endpoint) != origin_of(webhook.endpoint());
    if (*endpoint != webhook.endpoint()) note_resumed(webhook);
    webhook.set_endpoint(*endpoint);
  }
  if (const json::value* headers = fields.find("headers"); headers != nullptr || changes_origin) {
    apply_headers(cipher, headers == nullptr ? json::value(json::object()) : *headers,
                  changes_origin, webhook);
  }
}

// Applies a change that must hold on every node before it is reported.
Webhook change_everywhere(const Call& call, ConfigCache& config,
                          const std::function<void(Webhook&)>& change) {
  Webhook changed;
  change_subscription(config, call.tenant(), subscription_to_change(call, call.path[0]).id(),
                      [&](Webhook& webhook) {
                        require_role(call.caller, role_of(webhook), "changing that subscription");
                        change(webhook);
                        changed = webhook;
                      });
  config.wait_for_other_nodes();
  return changed;
}

void reseal(const SecretCipher& cipher, const std::string& id, std::string& sealed) {
  if (sealed.empty()) return;
  const std::optional<std::string> secret = cipher.open(sealed, id);
  if (!secret)
    fail(ErrorCode::conflict, "no master key of this node opens the secrets of the subscription {}",
         id);
  sealed = cipher.seal(*secret, id);
}

http::Response post_subscription(const Call& call, ConfigCache& config, const SecretCipher& cipher,
                                 const AddressGuard& guard, TenantLogs& logs,
                                 KeyValueStore& progress_store, Capture& capture) {
  const Fields fields = settings_in(call);
  const bool is_pull = fields.find("endpoint") == nullptr;
  // With neither, the endpoint was probably forgotten, and nobody would ever take the events.
  if (is_pull && fields.label("name").value_or("").empty())
    refuse("endpoint is required for a webhook, and name for a pull subscription");
  require_capacity(call.tenant(), call.tenant().webhooks.size(), 10'000, "subscriptions");
  Webhook webhook;
  webhook.set_id(new_id());
  webhook.set_enabled(true);
  webhook.set_max_in_flight(is_pull ? default_leases : default_in_flight);
  webhook.set_ordered(is_pull && fields.flag("ordered").value_or(false));
  webhook.set_created(now_millis());
  apply_settings(call, cipher, guard, fields, webhook, is_pull);
  std::unique_ptr<StoreLock> name_lock =
      is_pull ? reserve_pull_name(call, config, progress_store, webhook.id(), webhook.name())
              : nullptr;
  const std::string secret = set_secret(cipher, webhook, fields.label("secret", max_secret_bytes));
  webhook.set_first_seq(logs.of(call.tenant())->refresh().last + 1);
  apply_filter(fields, webhook, webhook.first_seq());
  config.put(call.tenant().key_of("subscription", webhook.id()), webhook);
  name_lock.reset();
  try {
    capture.include(current_filter(webhook));
  } catch (const Error&) {
    config.erase(call.tenant().key_of("subscription", webhook.id()));
    throw;
  }
  json::object answer = describe_subscription(call, cipher, webhook, {});
  if (!is_pull) answer["secret"] = secret;
  return reply(answer, 201);
}

http::Response list_subscriptions(const Call& call, const SecretCipher& cipher,
                                  KeyValueStore& progress_store) {
  std::map<std::string, stored::Progress> jobs = progress_of(progress_store, call.tenant());
  return list_reply(call, call.tenant().webhooks, [&](const Webhook& webhook) {
    return describe_subscription(call, cipher, webhook, jobs[webhook.id()]);
  });
}

http::Response get_subscription(const Call& call, const SecretCipher& cipher,
                                KeyValueStore& progress_store) {
  const Webhook& webhook = require_in(call.tenant().webhooks, "subscription", call.path[0]);
  return reply(describe_subscription(call, cipher, webhook,
                                     progress_of(progress_store, call.tenant(), webhook.id())));
}

http::Response list_gaps(const Call& call, TenantLogs& logs) {
  const Webhook& webhook = require_in(call.tenant().webhooks, "subscription", call.path[0]);
  if (can_receive_hidden_events(call.caller, webhook))
    forbid("the subscription can receive events that a policy hides from the key");
  const stored::Gaps gaps = call.tenant().overflow
                                ? logs.of(call.tenant())->overflow().gaps_of(webhook.id())
                                : stored::Gaps();
  const std::uint64_t from = call.number("cursor").value_or(0);
  json::array items;
  for (const stored::Gaps::Gap& gap : gaps.gaps()) {
    if (gap.from_seq() < from) continue;
    if (items.size() == call.limit())
      return list_reply(std::move(items), std::to_string(gap.from_seq()));
    items.push_back(json::object{
        {"from_seq", gap.from_seq()}, {"to_seq", gap.to_seq()}, {"events", gap.events()}});
  }
  return list_reply(std::move(items), "");
}

http::Response patch_subscription(const Call& call, ConfigCache& config, const SecretCipher& cipher,
                                  const AddressGuard& guard, TenantLogs& logs,
                                  KeyValueStore& progress_store, Capture& capture) {
  const std::string& id = subscription_to_change(call, call.path[0]).id();
  const Fields fields = settings_in(call);
  // Only the fields that can grow much are held to the size limit, because pausing must always be
  // possible.
  if (fields.find("event_types") != nullptr || fields.find("match_sources") != nullptr ||
      fields.find("headers") != nullptr)
    require_capacity(call.tenant());
  const LogStats log = logs.of(call.tenant())->refresh();
  const stored::Progress progress = progress_of(progress_store, call.tenant(), id);
  // An old filter is needed while the log or the overflow has an event that it applies to.
  const std::uint64_t oldest = std::min(log.first, progress.next());
  const std::unique_ptr<StoreLock> name_lock =
      is_pulled(*call.tenant().webhooks.at(id))
          ? reserve_pull_name(call, config, progress_store, id, fields.label("name"))
          : nullptr;
  const Webhook changed = change_everywhere(call, config, [&](Webhook& webhook) {
    const bool was_standard = webhook.standard_signing();
    apply_settings(call, cipher, guard, fields, webhook, is_pulled(webhook));
    apply_filter(fields, webhook, log.last + 1);
    while (webhook.filters_size() > 1 && webhook.filters(1).from_seq() <= oldest)
      webhook.mutable_filters()->DeleteSubrange(0, 1);
    if (const auto secret = fields.label("secret", max_secret_bytes)) {
      set_secret(cipher, webhook, secret);
    } else if (webhook.standard_signing() && !was_standard) {
      refuse(
          "changing signing to standard-webhooks needs a secret of its "
          "form in the same request");
    }
  });
  if (fields.find("event_types") != nullptr) capture.include(current_filter(changed));
  return reply(describe_subscription(call, cipher, changed, progress));
}

http::Response remove_subscription(const Call& call, ConfigCache& config, TenantLogs& logs,
                                   KeyValueStore& progress_store) {
  const std::string& id = subscription_to_change(call, call.path[0]).id();
  config.erase(call.tenant().key_of("subscription", id));
  config.wait_for_other_nodes();
  erase_subscription_data(*logs.of(call.tenant()), progress_store, call.tenant(), id);
  return {204};
}

http::Response rotate_secret(const Call& call, ConfigCache& config, const SecretCipher& cipher) {
  const Fields fields(call.request.body, {"secret", "keep_old_ms"});
  const std::optional<std::string> given = fields.label("secret", max_secret_bytes);
  const auto keep_old = static_cast<Millis>(
      fields.number("keep_old_ms", 0, longest_time_for_old_secret.count()).value_or(0));
  std::string secret;
  const Webhook webhook = change_everywhere(call, config, [&](Webhook& record) {
    if (is_pulled(record)) refuse("a pull subscription has no secret");
    const std::string old = record.sealed_secret();
    secret = set_secret(cipher, record, given);
    if (keep_old == 0) return;
    record.set_sealed_old_secret(old);
    record.set_old_secret_until(now_millis() + keep_old);
  });
  return reply(json::object{{"id", webhook.id()}, {"secret", secret}});
}

http::Response reseal_secrets(const Call& call, ConfigCache& config, const SecretCipher& cipher) {
  std::uint64_t count = 0;
  for (const Tenant* tenant : call.caller.snapshot->tenants()) {
    for (const auto& [id, ignored] : tenant->webhooks) {
      try {
        change_subscription(config, *tenant, id, [&](Webhook& webhook) {
          reseal(cipher, webhook.id(), *webhook.mutable_sealed_secret());
          if (webhook.old_secret_until() <= now_millis()) webhook.clear_sealed_old_secret();
          reseal(cipher, webhook.id(), *webhook.mutable_sealed_old_secret());
          reseal(cipher, webhook.id(), *webhook.mutable_sealed_headers());
        });
        ++count;
      } catch (const Error& error) {
        if (error.code() != ErrorCode::not_found) throw;
      }
    }
  }
  return reply(json::object{{"count", count}});
}

}  // namespace

std::vector<Route> subscription_routes(ConfigCache& config, const SecretCipher& cipher,
                                       const AddressGuard& guard, TenantLogs& logs,
                                       KeyValueStore& progress_store, Capture& capture) {
  using enum Access;
  return {
      {"POST", "/v1/reseal", admin_key, handler(reseal_secrets, config, cipher),
       "Seal every secret under the first master key", "", "Count"},
      {"POST", "/v1/m/eventing/subscriptions", editor,
       handler(post_subscription, config, cipher, guard, logs, progress_store, capture),
       "Create a webhook, whose secret is shown once, or a pull subscription",
       "SubscriptionSettings", "Subscription", 201},
      {"GET", "/v1/m/eventing/subscriptions", viewer,
       handler(list_subscriptions, cipher, progress_store), "List the subscriptions", "",
       "Subscription[]", 200, "limit cursor"},
      {"GET", "/v1/m/eventing/subscriptions/{id}", viewer,
       handler(get_subscription, cipher, progress_store), "Read a subscription", "",
       "Subscription"},
      {"GET", "/v1/m/eventing/subscriptions/{id}/gaps", viewer, handler(list_gaps, logs),
       "List the ranges of Seq that a subscription has skipped", "", "SkippedRange[]", 200,
       "limit cursor"},
      {"PATCH", "/v1/m/eventing/subscriptions/{id}", editor,
       handler(patch_subscription, config, cipher, guard, logs, progress_store, capture),
       "Change, pause or resume a subscription", "SubscriptionSettings", "Subscription"},
      {"DELETE", "/v1/m/eventing/subscriptions/{id}", admin,
       handler(remove_subscription, config, logs, progress_store),
       "Delete a subscription, with its backlog and dead letters", "", "", 204},
      {"POST", "/v1/m/eventing/subscriptions/{id}/rotate-secret", editor,
       handler(rotate_secret, config, cipher), "Replace the secret", "Rotation", "Secret"},
  };
}

}  // namespace busway::service
