#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <busway/schemas.h>

#include "service/config/secret_cipher.h"
#include "service/store/codec.h"
#include "service/store/store.h"

// The stored configuration at one moment. A snapshot is immutable once it is shared.
namespace busway::service {

inline constexpr std::string_view default_tenant = "default";

template <class Value>
using ById = std::map<std::string, std::shared_ptr<const Value>, std::less<>>;

/// Null when there is none.
template <class Value>
const Value* find_in(const ById<Value>& values, std::string_view id) {
  const auto found = values.find(id);
  return found == values.end() ? nullptr : found->second.get();
}

/// A webhook or pull subscription. The alias avoids confusion with busway::Subscription, the bus's
/// handle.
using Webhook = stored::Subscription;

inline bool is_pulled(const Webhook& webhook) { return webhook.endpoint().empty(); }

/// A subscription's secret and headers, decrypted.
struct Secrets {
  Secrets(const Webhook& webhook, const SecretCipher& cipher);

  /// The signing secret. Empty if no master key decrypts the secret or the headers.
  std::optional<std::string> signing;
  /// The secret that the last rotation kept, even if its time is over.
  std::optional<std::string> old_signing;
  /// Each is "name: value".
  std::vector<std::string> header_lines;
};

/// A channel's schemas, ready to check with.
struct TypeRules {
  explicit TypeRules(stored::Type given);

  stored::Type record;
  SchemaRegistry registry;
};

struct Tenant {
  std::string id;
  /// Empty before it is created, and once it is deleted.
  std::string name{};
  /// If the store is lost, `default` is created again with the same ID. This tells the two apart.
  Millis created = 0;
  ById<stored::Key> keys{};
  ById<stored::Policy> policies{};
  ById<Webhook> webhooks{};
  /// By subscription ID.
  ById<Secrets> secrets{};
  /// By channel.
  ById<TypeRules> types{};
  /// Null until the tenant's overflow has been created.
  std::shared_ptr<const stored::OverflowState> overflow{};

  /// The config key of one of its records.
  [[nodiscard]] std::string key_of(std::string_view kind, std::string_view own_id) const {
    return fmt::format("{}.{}.{}", id, kind, own_id);
  }
  /// The progress key of one of its jobs.
  [[nodiscard]] std::string key_of_job(const std::string& job) const { return id + '.' + job; }
  [[nodiscard]] std::string key_of_overflow() const { return key_of("overflow", "state"); }
  [[nodiscard]] std::string key_of_type(std::string_view type) const;
  /// As in SchemaRegistry. Whatever shows an event outside the bus shows this, if there is one.
  [[nodiscard]] std::optional<Event> with_json_payload(const Event& event) const;
};

std::string key_of_tenant(std::string_view name);

class ConfigSnapshot {
 public:
  /// Each of these returns null if there is no such tenant.
  [[nodiscard]] const Tenant* named(std::string_view name) const;
  [[nodiscard]] const Tenant* with_id(std::string_view id) const;
  /// Throws `not_found` if there is no such tenant.
  [[nodiscard]] const Tenant& require(std::string_view name) const;
  /// The tenants that exist, ordered by name.
  [[nodiscard]] std::vector<const Tenant*> tenants() const;
  /// The tenants' records by config key, including those that are being deleted.
  [[nodiscard]] const ById<stored::Tenant>& registrations() const { return registrations_; }

  /// Returns a copy with the changes applied. An empty value erases a record. Throws Error on an
  /// unknown format.
  [[nodiscard]] ConfigSnapshot with(const std::vector<Record>& changes,
                                    const SecretCipher& cipher) const;

 private:
  ById<stored::Tenant> registrations_;
  ById<Tenant> tenants_;
};

using ConfigSnapshotPtr = std::shared_ptr<const ConfigSnapshot>;

}  // namespace busway::service
