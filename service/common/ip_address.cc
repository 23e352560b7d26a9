#include "service/common/ip_address.h"

#include <arpa/inet.h>

#include "service/common/errors.h"

namespace busway::service {
namespace {

constexpr unsigned mapped_prefix_bits = 96;

IpAddress from_v4(const void* bytes) {
  IpAddress address;
  address.bytes[10] = address.bytes[11] = 0xFF;
  std::memcpy(&address.bytes[12], bytes, 4);
  return address;
}

std::vector<IpRange> parse_ranges(std::initializer_list<std::string_view> texts) {
  std::vector<IpRange> ranges(texts.size());
  std::ranges::transform(texts, ranges.begin(), IpRange::parse);
  return ranges;
}

// IANA's special-purpose ranges, multicast and above, and the address of Azure's host services.
bool is_public_v4(const IpAddress& address) {
  static const std::vector<IpRange> special = parse_ranges(
      {"0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "168.63.129.16", "169.254.0.0/16",
       "172.16.0.0/12", "192.0.0.0/24", "192.0.2.0/24", "192.88.99.0/24", "192.168.0.0/16",
       "198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24", "224.0.0.0/3"});
  return !is_in_any(special, address);
}

}  // namespace

std::optional<IpAddress> IpAddress::parse(std::string_view text) {
  const std::string terminated(text);
  IpAddress address;
  if (inet_pton(AF_INET, terminated.c_str(), address.bytes.data()) == 1)
    return from_v4(address.bytes.data());
  if (inet_pton(AF_INET6, terminated.c_str(), address.bytes.data()) == 1) return address;
  return {};
}

std::optional<IpAddress> IpAddress::of(const sockaddr& address) {
  if (address.sa_family == AF_INET)
    return from_v4(&reinterpret_cast<const sockaddr_in&>(address).sin_addr);
  if (address.sa_family != AF_INET6) return {};
  IpAddress result;
  std::memcpy(result.bytes.data(), &reinterpret_cast<const sockaddr_in6&>(address).sin6_addr,
              result.bytes.size());
  return result;
}

bool IpAddress::is_v4() const { return from_v4(&bytes[12]).bytes == bytes; }

std::string IpAddress::to_string() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(is_v4() ? AF_INET : AF_INET6, &bytes[is_v4() ? 12 : 0], text.data(),
                   text.size());
}

IpRange IpRange::parse(std::string_view text) {
  std::string_view length = trim(text);
  const bool has_length = length.contains('/');
  const std::string_view written = take_until(length, '/');
  const auto base = IpAddress::parse(written);
  const unsigned skipped = !written.contains(':') ? mapped_prefix_bits : 0;
  const auto bits = has_length ? parse_number<unsigned>(length) : 128 - skipped;
  if (!base || !bits || *bits > 128 - skipped)
    refuse("{} is not an address range such as 10.1.0.0/16 or 127.0.0.1/32", quote(text));
  return {*base, skipped + *bits};
}

bool IpRange::contains(const IpAddress& address) const {
  // An IPv6 range, such as ::/0, says nothing about IPv4.
  if (address.is_v4() && bits < mapped_prefix_bits) return false;
  const std::size_t whole = bits / 8;
  return std::memcmp(base.bytes.data(), address.bytes.data(), whole) == 0 &&
         (bits % 8 == 0 || (base.bytes.at(whole) ^ address.bytes.at(whole)) >> (8 - bits % 8) == 0);
}

bool is_in_any(const std::vector<IpRange>& ranges, const IpAddress& address) {
  return std::ranges::any_of(ranges, [&](const IpRange& range) { return range.contains(address); });
}

bool is_public(const IpAddress& address) {
  static const IpRange nat64 = IpRange::parse("64:ff9b::/96");
  static const IpRange six_to_four = IpRange::parse("2002::/16");
  static const IpRange teredo = IpRange::parse("2001::/32");
  static const IpRange global = IpRange::parse("2000::/3");
  static const std::vector<IpRange> special =
      parse_ranges({"2001::/23", "2001:db8::/32", "3fff::/20"});
  const auto& bytes = address.bytes;
  if (address.is_v4() || nat64.contains(address)) return is_public_v4(from_v4(&bytes[12]));
  if (teredo.contains(address)) {
    const std::uint32_t client = ~load<std::uint32_t>(reinterpret_cast<const char*>(&bytes[12]));
    return is_public_v4(from_v4(&bytes[4])) && is_public_v4(from_v4(&client));
  }
  const bool is_isatap =
      (bytes[8] | 2U) == 2 && bytes[9] == 0 && bytes[10] == 0x5E && bytes[11] == 0xFE;
  return global.contains(address) && !is_in_any(special, address) &&
         (!six_to_four.contains(address) || is_public_v4(from_v4(&bytes[2]))) &&
         (!is_isatap || is_public_v4(from_v4(&bytes[12])));
}

}  // namespace busway::service
