#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "service/config/config_snapshot.h"

// Authenticates callers, and decides who may publish and receive which events.
namespace busway::service {

enum class Role : std::uint8_t { viewer, editor, admin, owner };
inline constexpr std::array<std::string_view, 4> role_names{"viewer", "editor", "admin", "owner"};
inline std::string_view name_of(Role role) { return role_names.at(static_cast<std::size_t>(role)); }
/// The role of a stored key or subscription.
inline Role role_of(const auto& record) { return static_cast<Role>(record.role()); }

inline constexpr std::string_view read_permission = "eventing:event:read";
inline constexpr std::string_view publish_permission = "eventing:event:publish";

struct Caller {
  /// Owns what `tenant` and `key` point to.
  ConfigSnapshotPtr snapshot{};
  const Tenant* tenant = nullptr;
  Role role = Role::owner;
  /// Null for the admin key.
  const stored::Key* key = nullptr;
};

/// The key and the tenant that a request presents.
struct RequestCredentials {
  std::string key;
  /// Empty unless the request names a tenant.
  std::string tenant;
};

class Authenticator {
 public:
  explicit Authenticator(const std::vector<std::string>& admin_keys);

  /// Throws Error if this snapshot denies the request. Refresh the snapshot and try once more
  /// before refusing.
  [[nodiscard]] Caller authenticate(ConfigSnapshotPtr snapshot,
                                    const RequestCredentials& credentials) const;

  [[nodiscard]] bool is_admin_key(std::string_view key) const;

 private:
  std::vector<std::string> admin_hashes_;
};

/// Generates the secret key for a record that already has its ID, and puts the key's hash in the
/// record.
std::string issue_key(const Tenant& tenant, stored::Key& record);

enum class AccessDecision : std::uint8_t { allowed, above_role, against_policy };

/// What filters and policies match an event by.
struct EventAttributes {
  std::string_view type;
  std::string_view source;
  /// The subscription that would receive the event. Empty when a caller reads it.
  std::string_view subscription{};
};

Role least_role_for(const Tenant& tenant, std::string_view type);
/// Whether a reader or a subscription with this role may receive the event.
AccessDecision check_access(const Tenant& tenant, Role role, const EventAttributes& attributes);

/// Throws a Refusal unless the caller may publish the event.
void require_right_to_publish(const Caller& caller, const Event& event);
/// Throws a Refusal if the caller's role is lower than `role`. The message names the `action`.
void require_role(const Caller& caller, Role role, std::string_view action);

}  // namespace busway::service
