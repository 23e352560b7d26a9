#include "eventing/webhooks/address_guard.h"

#include <arpa/inet.h>
#include <curl/curl.h>

#include <memory>

#include "eventing/common.h"

namespace busway::eventing {
namespace {

constexpr unsigned mapped_prefix_bits = 96;
constexpr std::size_t max_endpoint_bytes = 2048;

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

bool is_in_any(const std::vector<IpRange>& ranges, const IpAddress& address) {
  return std::ranges::any_of(ranges, [&](const IpRange& range) { return range.contains(address); });
}

// IANA's special-purpose ranges, multicast and above, and the address of Azure's host services.
bool is_public_v4(const IpAddress& address) {
  static const std::vector<IpRange> special = parse_ranges(
      {"0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "168.63.129.16", "169.254.0.0/16",
       "172.16.0.0/12", "192.0.0.0/24", "192.0.2.0/24", "192.88.99.0/24", "192.168.0.0/16",
       "198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24", "224.0.0.0/3"});
  return !is_in_any(special, address);
}

class Url {
 public:
  explicit Url(const std::string& text) {
    const bool is_plain = text.size() <= max_endpoint_bytes && is_printable_ascii(text);
    if (!is_plain || curl_url_set(url_.get(), CURLUPART_URL, text.c_str(), 0) != CURLUE_OK ||
        (part(CURLUPART_SCHEME) != "https" && part(CURLUPART_SCHEME) != "http")) {
      refuse(
          "endpoint must be a URL such as https://example.com/hook, in ASCII and of {} bytes at "
          "most",
          max_endpoint_bytes);
    }
  }

  [[nodiscard]] std::string part(CURLUPart which) const {
    char* text = nullptr;
    curl_url_get(url_.get(), which, &text, CURLU_DEFAULT_PORT);
    const std::unique_ptr<char, void (*)(void*)> owner(text, curl_free);
    return text == nullptr ? "" : text;
  }

 private:
  std::unique_ptr<CURLU, void (*)(CURLU*)> url_{curl_url(), curl_url_cleanup};
};

// Empty for a name that only DNS can tell.
std::vector<IpAddress> evident_addresses(std::string_view host) {
  if (host.ends_with('.')) host.remove_suffix(1);
  if (host == "localhost" || host.ends_with(".localhost"))
    return {*IpAddress::parse("127.0.0.1"), *IpAddress::parse("::1")};
  if (host.starts_with('[')) host = host.substr(1, host.size() - 2);
  if (const auto address = IpAddress::parse(host)) return {*address};
  return {};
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
  const bool has_length = length.find('/') != std::string_view::npos;
  const std::string_view written = take_until(length, '/');
  const auto base = IpAddress::parse(written);
  const unsigned skipped = written.find(':') == std::string_view::npos ? mapped_prefix_bits : 0;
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

AddressGuard::AddressGuard(const std::vector<std::string>& allowed_ranges)
    : allowed_(allowed_ranges.size()) {
  std::ranges::transform(allowed_ranges, allowed_.begin(), IpRange::parse);
}

std::string AddressGuard::objection_to(const IpAddress& address, bool with_tls) const {
  if (is_in_any(allowed_, address) || (with_tls && is_public(address))) return {};
  return fmt::format(
      "{1} {0}; the service's flag --allow-endpoint {1}/{2} would allow it",
      is_public(address) ? "may be reached only over HTTPS" : "is not a public address",
      address.to_string(), address.is_v4() ? 32 : 128);
}

std::string AddressGuard::check_endpoint(const std::string& url) const {
  const Url parsed(url);
  if (!(parsed.part(CURLUPART_USER) + parsed.part(CURLUPART_PASSWORD)).empty()) {
    refuse("endpoint must not hold a user or password; put them in headers, which are sealed");
  }
  const bool with_tls = parsed.part(CURLUPART_SCHEME) == "https";
  const std::vector<IpAddress> addresses =
      evident_addresses(lower_case(parsed.part(CURLUPART_HOST)));
  if (addresses.empty() && !with_tls && allowed_.empty()) {
    refuse(
        "endpoint must be HTTPS; the service's flag --allow-endpoint CIDR allows plain HTTP to a "
        "range");
  }
  const auto is_refused = [&](const IpAddress& address) {
    return !objection_to(address, with_tls).empty();
  };
  if (!addresses.empty() && std::ranges::all_of(addresses, is_refused))
    refuse("endpoint: {}", objection_to(addresses[0], with_tls));
  return host_of(url);
}

std::string host_of(const std::string& url) {
  const Url parsed(url);
  return lower_case(parsed.part(CURLUPART_HOST)) + ':' + parsed.part(CURLUPART_PORT);
}

}  // namespace busway::eventing
