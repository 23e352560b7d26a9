#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

struct sockaddr;  // NOLINT(*-identifier-naming)

namespace busway::service {

/// An IPv6 address, or an IPv4 one in its mapped form.
struct IpAddress {
  static std::optional<IpAddress> parse(std::string_view text);
  static std::optional<IpAddress> of(const sockaddr& address);

  [[nodiscard]] bool is_v4() const;
  [[nodiscard]] std::string to_string() const;

  std::array<std::uint8_t, 16> bytes{};
};

struct IpRange {
  /// Parses a range in CIDR notation, or a single address. Throws Error.
  static IpRange parse(std::string_view text);

  [[nodiscard]] bool contains(const IpAddress& address) const;

  IpAddress base;
  unsigned bits;
};

bool is_in_any(const std::vector<IpRange>& ranges, const IpAddress& address);

/// Whether the address is on the public internet. An IPv4 address that is embedded in an IPv6
/// address must be public too.
bool is_public(const IpAddress& address);

}  // namespace busway::service
