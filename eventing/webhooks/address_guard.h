#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

struct sockaddr;  // NOLINT(*-identifier-naming)

namespace busway::eventing {

/// An IPv6 address, or an IPv4 one in its mapped form.
struct IpAddress {
  static std::optional<IpAddress> parse(std::string_view text);
  static std::optional<IpAddress> of(const sockaddr& address);

  [[nodiscard]] bool is_v4() const;
  [[nodiscard]] std::string to_string() const;

  std::array<std::uint8_t, 16> bytes{};
};

struct IpRange {
  /// CIDR, or one address. Throws Error.
  static IpRange parse(std::string_view text);

  [[nodiscard]] bool contains(const IpAddress& address) const;

  IpAddress base;
  unsigned bits;
};

/// Whether the address is on the internet at large, and so is any IPv4 address inside it.
bool is_public(const IpAddress& address);

/// Decides where webhooks may go.
class AddressGuard {
 public:
  /// Throws Error on a malformed range.
  explicit AddressGuard(const std::vector<std::string>& allowed_ranges);

  /// Empty when the address may be dialled. Otherwise it says which flag would allow it.
  [[nodiscard]] std::string objection_to(const IpAddress& address, bool with_tls) const;

  /// Throws Error on what can be told from the URL alone. Returns its host and port.
  [[nodiscard]] std::string check_endpoint(const std::string& url) const;

 private:
  std::vector<IpRange> allowed_;
};

/// The host and port of an endpoint that was once accepted.
std::string host_of(const std::string& url);

}  // namespace busway::eventing
