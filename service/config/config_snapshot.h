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

// The stored configuration at one moment. Once shared, none of it changes.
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

/// Shorter, and not to be taken for a subscription to the bus.
using Webhook = stored::Subscription;

/// What a subscription keeps sealed.
struct Secrets {
  Secrets(const Webhook& webhook, const SecretCipher& cipher);

  /// Empty when no master key opens them.
  std::optional<std::string> signing;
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
  /// Tells apart two of `default`, before and after a store was lost.
  Millis created = 0;
  ById<stored::Key> keys{};
  ById<stored::Policy> policies{};
  ById<Webhook> webhooks{};
  /// Of each hook.
  ById<Secrets> secrets{};
  /// By channel.
  ById<TypeRules> types{};
  std::uint64_t horizon = 0;

  /// The config key of one of its records.
  [[nodiscard]] std::string key_of(std::string_view kind, std::string_view own_id) const {
    return fmt::format("{}.{}.{}", id, kind, own_id);
  }
  /// The progress key of one of its jobs.
  [[nodiscard]] std::string key_of_job(const std::string& job) const { return id + '.' + job; }
  [[nodiscard]] std::string key_of_type(std::string_view type) const;
};

std::string key_of_tenant(std::string_view name);

class ConfigSnapshot {
 public:
  /// Each is null unless the tenant exists.
  [[nodiscard]] const Tenant* named(std::string_view name) const;
  [[nodiscard]] const Tenant* with_id(std::string_view id) const;
  /// Throws `not_found` instead.
  [[nodiscard]] const Tenant& require(std::string_view name) const;
  /// Those that exist, by name.
  [[nodiscard]] std::vector<const Tenant*> tenants() const;
  /// By config key, with those that are being deleted.
  [[nodiscard]] const ById<stored::Tenant>& registrations() const { return registrations_; }

  /// An empty value is an erased record. Throws Error on an unknown format.
  [[nodiscard]] ConfigSnapshot with(const std::vector<Record>& changes,
                                    const SecretCipher& cipher) const;

 private:
  ById<stored::Tenant> registrations_;
  ById<Tenant> tenants_;
};

using ConfigSnapshotPtr = std::shared_ptr<const ConfigSnapshot>;

}  // namespace busway::service
