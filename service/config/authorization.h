#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "service/config/config_snapshot.h"

// Who is calling, and who may publish and receive what.
namespace busway::service {

enum class Role : std::uint8_t { viewer, editor, admin, owner };
inline constexpr std::array<std::string_view, 4> role_names{"viewer", "editor", "admin", "owner"};
inline std::string_view name_of(Role role) { return role_names.at(static_cast<std::size_t>(role)); }
/// Of any record that has one.
inline Role role_of(const auto& record) { return static_cast<Role>(record.role()); }

inline constexpr std::string_view read_permission = "eventing:event:read";
inline constexpr std::string_view publish_permission = "eventing:event:publish";

struct Caller {
  /// Keeps the others alive.
  ConfigSnapshotPtr view{};
  const Tenant* tenant = nullptr;
  Role role = Role::owner;
  /// Null for the admin key.
  const stored::Key* key = nullptr;
};

/// What a request shows.
struct Claim {
  std::string key;
  /// Empty unless it names one.
  std::string tenant;
};

class Authenticator {
 public:
  explicit Authenticator(const std::vector<std::string>& admin_keys);

  /// Throws Error, which a newer view might not.
  [[nodiscard]] Caller admit(ConfigSnapshotPtr view, const Claim& claim) const;

  [[nodiscard]] bool is_admin_key(std::string_view key) const;

 private:
  std::vector<std::string> admin_hashes_;
};

/// Makes the key for a record that has its ID, and gives the record its hash.
std::string issue_key(const Tenant& tenant, stored::Key& record);

enum class Verdict : std::uint8_t { allowed, above_role, against_policy };

struct Passage {
  std::string_view type;
  std::string_view source;
  /// Empty for a read.
  std::string_view subscription{};
};

Role least_role_for(const Tenant& tenant, std::string_view type);
Verdict judge(const Tenant& tenant, Role role, const Passage& passage);

/// Throws a Refusal unless the caller may publish the event.
void require_right_to_publish(const Caller& caller, const Event& event);
/// Throws a Refusal when the caller's role is lower. `action` is what it would be needed for.
void require_role(const Caller& caller, Role role, std::string_view action);

}  // namespace busway::service
